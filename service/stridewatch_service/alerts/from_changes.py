"""Alerts for what only history shows: small steps, and creep that no single commit trips."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from stridewatch.cases import describe_case
from stridewatch.schema.verdict import Finding
from stridewatch.units import format_value
from stridewatch_service.alerts.actions import SERVICE, add_event
from stridewatch_service.alerts.causes import by_cause
from stridewatch_service.alerts.levels import is_back, is_same_step
from stridewatch_service.alerts.lines import is_superseded
from stridewatch_service.alerts.models import ACTIVE, Alert, AlertCaseRow
from stridewatch_service.alerts.observations import SLOW_CALLS
from stridewatch_service.alerts.opening import CaseValues, add_cases, cases_in, open_alert, room_at
from stridewatch_service.database.bulk import is_among
from stridewatch_service.rules.queries import rules_in_force, silences
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.series.placing import PlacedChange

_DRIFT = 5  # runs by which a change's estimated place may move as more runs arrive
_TOGETHER = 2  # runs within which steps of different series are taken to have one cause


def raise_alerts(session: Session, runs: Sequence[MainlineRun], found: Sequence[PlacedChange]) -> list[Alert]:
    """Returns those that it opened. `runs` is the examined window, oldest first. Hold the stream's lock."""
    if not (worse := [one for one in found if one.ratio > 1]):
        return []
    head = session.get_one(RunRow, runs[-1].id)
    if is_superseded(session, head.project_id, head.stream_id):
        return []
    rules = rules_in_force(session, head.project_id)
    new = [
        one
        for one in _without_alert(session, runs, worse)
        if not silences(rules, one.series.case, "regression", one.ratio)
    ]
    return [alert for cluster in _clusters(new) for alert in _raise(session, cluster)]


def _without_alert(
    session: Session, runs: Sequence[MainlineRun], worse: Sequence[PlacedChange]
) -> Iterator[PlacedChange]:
    index_of = {run.id: index for index, run in enumerate(runs)}
    query = select(AlertCaseRow.series_id, Alert.run_id, AlertCaseRow.after, AlertCaseRow.fixed).join(Alert)
    had = defaultdict(list)
    in_stream = Alert.stream_id == worse[0].series.stream_id
    bearing = or_(~AlertCaseRow.fixed, is_among(Alert.run_id, index_of))
    for series_id, run_id, level, fixed in session.execute(
        query.where(in_stream, bearing, AlertCaseRow.kind == "regression", AlertCaseRow.metric.in_(("", SLOW_CALLS)))
    ):
        had[series_id].append((index_of.get(run_id), level, fixed))
    for one in worse:
        change = one.change
        if not any(
            (index is not None and change.start - _DRIFT <= index <= change.index + _DRIFT)
            or (not fixed and is_same_step(change.before, change.after, level))
            for index, level, fixed in had[one.series.id]
        ):
            yield one


def _clusters(found: Sequence[PlacedChange]) -> Iterator[list[PlacedChange]]:
    """Steps at nearly one commit, and creeps over spans that overlap."""
    for kind, reach in (("step", _TOGETHER), ("creep", 0)):
        clusters: list[dict[int, PlacedChange]] = []
        for one in sorted((one for one in found if one.change.kind == kind), key=lambda one: one.change.index):
            last = clusters[-1] if clusters else None
            if (
                last
                and one.series.id not in last
                and one.change.start <= next(iter(last.values())).change.index + reach
            ):
                last[one.series.id] = one
            else:
                clusters.append({one.series.id: one})
        yield from (list(cluster.values()) for cluster in clusters)


def _raise(session: Session, cluster: list[PlacedChange]) -> Iterator[Alert]:
    row = session.get_one(RunRow, cluster[-1].first.id)
    same_commit = select(Alert).where(Alert.run_id.in_({one.first.id for one in cluster}), Alert.kind == "regression")
    same_commit = same_commit.where(Alert.stream_id == row.stream_id, Alert.state.in_(ACTIVE)).limit(1)
    # A commit's large effects show at once, and its small ones only after some runs. They are one alert.
    if cluster[0].change.kind == "step" and (alert := session.scalar(same_commit)):
        add_cases(session, alert, map(_case_values, cluster))
        add_event(session, alert, SERVICE, None, f"Later runs show the same step in {len(cluster)} more of its cases.")
        return
    findings = [Finding(kind="regression", case=one.series.case, position=number) for number, one in enumerate(cluster)]
    for cause in by_cause(findings, cases_in(session, row.id), room_at(session, row)):
        members = [cluster[finding.position or 0] for finding in cause.findings]
        first = session.get_one(RunRow, max(members, key=lambda one: one.change.index).first.id)
        last_good = min(members, key=lambda one: one.change.start).last_good
        cases = list(map(_case_values, members))
        yield from open_alert(session, first.stream_id, first, cause.title, cases, last_good.sha)


def _case_values(found: PlacedChange) -> CaseValues:
    change = found.change
    return {
        "series_id": found.series.id,
        "kind": "regression",
        "message": _sentence(found),
        "ratio": found.ratio,
        "before": change.before,
        "after": change.after,
        "from_history": True,
        "fixed": any(is_back(change.before, change.after, level) for level in found.later_levels),
    }


def _sentence(found: PlacedChange) -> str:
    change = found.change
    before, after = (format_value(value, found.series.unit) for value in (change.before, change.after))
    how = f"crept over {change.index - change.start + 1} runs" if change.kind == "creep" else "stepped"
    cause = f" Its likely cause: {found.software_change}." if found.software_change else ""
    return (
        f"{describe_case(found.series.case)} {how} from {before} to {after}, {found.ratio - 1:.1%} worse, "
        f"between {found.last_good.sha[:8]} and {found.first.sha[:8]}.{cause}"
    )
