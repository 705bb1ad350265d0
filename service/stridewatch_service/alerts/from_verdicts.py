"""What the verdict on a run of the default branch does to alerts: opens, narrows, withdraws and fixes them."""

from collections import defaultdict
from dataclasses import asdict, dataclass, fields
from functools import cache, cached_property

from sqlalchemy import bindparam, select, tuple_, update
from sqlalchemy.orm import Session

from stridewatch.analysis.grouping import group
from stridewatch.analysis.inputs import RunLike
from stridewatch.analysis.judge import PEERS
from stridewatch.analysis.points import STATUSES
from stridewatch.schema.verdict import Finding, Verdict
from stridewatch_service.alerts.actions import SERVICE, add_event, move, open_alert
from stridewatch_service.alerts.levels import is_back, is_same_step
from stridewatch_service.alerts.models import Alert, AlertCaseRow, AlertEventRow
from stridewatch_service.commits.queries import ancestor_edges, descendants
from stridewatch_service.database.bulk import fetch_binary, is_among
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series import mainline
from stridewatch_service.series.arrays import RunPoints

# One slow change often shows as all three. The first that an impl has leads its alert, and the others join it.
_SLOW_KINDS = ("regression", "slower_than_reference", "layout_cliff")
_WRONG_KINDS = ("incorrect", "crashed")
_LONGEST_RANGE = 2_000  # commits
_MOST_MISDATED = 10  # runs
_WITHDRAWN = "Its run no longer shows it, now that it is judged again."
_CLEAR_RUNS_TO_FIX = {"regression": 2, "slower_than_reference": 3, "layout_cliff": 3, "incorrect": 1, "crashed": 1}


@dataclass(slots=True)
class _Case:
    """The columns of an alert's case that a run bears on. Thousands of these load far quicker than their rows."""

    alert_id: int
    series_id: int
    kind: str
    before: float | None
    after: float | None
    clear_runs: int
    fixed: bool


_CASES = f"SELECT {', '.join(field.name for field in fields(_Case))} FROM alert_cases WHERE alert_id = ANY(%s)"
_UNFIXED = select(Alert).where(Alert.stream_id == bindparam("stream"), Alert.state != "fixed")
_LATER = mainline.NEWEST.where(tuple_(RunRow.commit_time, RunRow.id) > tuple_(bindparam("time"), bindparam("run")))


@dataclass(slots=True)
class _Tracked:
    alert: Alert
    case: _Case


@dataclass(frozen=True)
class _Judged:
    row: RunRow
    run: RunLike
    own: RunPoints
    verdict: Verdict

    @cached_property
    def shown(self) -> dict[tuple[int, str], Finding]:
        """The findings, by series and kind."""
        placed = [(finding.position, finding) for finding in self.verdict.findings if finding.position is not None]
        return {(int(self.own.series_ids[position]), finding.kind): finding for position, finding in placed}

    @cached_property
    def positions(self) -> dict[int, int]:
        return {series_id: position for position, series_id in enumerate(self.own.series_ids.tolist())}

    @property
    def baseline_sha(self) -> str | None:
        return self.verdict.baseline.sha if self.verdict.baseline else None


def update_alerts(
    session: Session, row: RunRow, run: RunLike, own: RunPoints, verdict: Verdict, *, again: bool
) -> None:
    """`again` is set where the run has been judged before. Hold the stream's lock."""
    judged = _Judged(row, run, own, verdict)
    alerts = {alert.id: alert for alert in session.scalars(_UNFIXED, {"stream": row.stream_id})}
    cases = fetch_binary(session, _CASES, list(alerts)) if alerts else []
    tracked = [_Tracked(alerts[case[0]], _Case(*case)) for case in cases]
    if not tracked and not verdict.findings:
        return
    newest = not again and _is_newest(session, row)
    if again:
        _revise(session, judged, tracked)
    elif newest:
        _notice_fixes(session, judged, tracked)
    _open_new(session, judged, _unreported(session, judged, tracked, newest))


def _is_newest(session: Session, row: RunRow) -> bool:
    """By commit time, but a wrong clock does not put an ancestor after it."""
    later = mainline.fetch(session, _LATER, row.stream_id, _MOST_MISDATED + 1, time=row.commit_time, run=row.id)
    if not later or len(later) > _MOST_MISDATED:
        return not later
    edges = ancestor_edges(session, row.project_id, [row.sha], _LONGEST_RANGE)
    return {run.sha for run in later} <= {parent for _, parent in edges}


def _by_alert(tracked: list[_Tracked]) -> dict[Alert, list[_Case]]:
    cases = defaultdict(list)
    for one in tracked:
        cases[one.alert].append(one.case)
    return cases


def _revise(session: Session, judged: _Judged, tracked: list[_Tracked]) -> None:
    """A nearer baseline, a rule or a confirmation can narrow, take back or bring back this run's alerts."""
    for alert, cases in _by_alert(tracked).items():
        if alert.run_id != judged.row.id or alert.from_history:
            continue
        findings = [judged.shown[key] for case in cases if (key := (case.series_id, case.kind)) in judged.shown]
        if not findings and alert.state == "open" and not judged.verdict.confirming:
            move(session, alert, SERVICE, "false_alarm", _WITHDRAWN)
        elif any(_still_fails(judged, case) for case in cases) and _was_withdrawn(session, alert):
            move(session, alert, SERVICE, "open", "Its run shows it after all, now that it is judged again.")
        if any(not finding.known for finding in findings) and alert.bad_sha == judged.row.sha:
            _narrow(session, alert, judged.baseline_sha)


def _still_fails(judged: _Judged, case: _Case) -> bool:
    finding = judged.shown.get((case.series_id, case.kind))
    return finding is not None and finding.fails and not case.fixed


def _was_withdrawn(session: Session, alert: Alert) -> bool:
    """Whether judging made it a false alarm, and not a person or a measurement."""
    moves = select(AlertEventRow.note).where(AlertEventRow.alert_id == alert.id, AlertEventRow.state.is_not(None))
    return alert.state == "false_alarm" and session.scalar(moves.order_by(AlertEventRow.id.desc())) == _WITHDRAWN


def _narrow(session: Session, alert: Alert, baseline: str | None) -> None:
    """Take the baseline for the good commit, unless a bisection has found a nearer one."""
    if baseline and alert.good_sha not in descendants(session, alert.project_id, baseline, _LONGEST_RANGE):
        alert.good_sha = baseline


def _notice_fixes(session: Session, judged: _Judged, tracked: list[_Tracked]) -> None:
    # A false alarm never becomes `fixed`, so its cases must stay over, or it would take in every later finding.
    watched = [one for one in tracked if not (one.case.fixed and one.alert.state == "false_alarm")]
    if changed := [asdict(one.case) for one in watched if _count_clear_run(judged, one.case)]:
        session.execute(update(AlertCaseRow), changed)
    for alert, cases in _by_alert(tracked).items():
        # A case that the suite no longer has cannot hold an alert open once the others are fixed.
        present = [case for case in cases if case.series_id in judged.positions or judged.row.filters]
        if present and all(case.fixed for case in present) and alert.state != "false_alarm":
            quiet = judged.row.source != "measured"
            move(session, alert, SERVICE, "fixed", f"No longer shown at {judged.row.sha[:8]}.", quiet=quiet)


def _count_clear_run(judged: _Judged, case: _Case) -> bool:
    """Returns whether the case changed."""
    if (position := judged.positions.get(case.series_id)) is None:
        return False
    points, was = judged.own.points, (case.clear_runs, case.fixed)
    if (case.series_id, case.kind) in judged.shown:
        clear = False
    elif STATUSES[points["status"][position]] not in (("ok", "checked") if case.kind in _WRONG_KINDS else ("ok",)):
        return False
    else:
        clear = case.kind != "regression" or is_back(case.before, case.after, float(points["value"][position]))
    needed = 1 if (case.series_id, "improvement") in judged.shown else _CLEAR_RUNS_TO_FIX[case.kind]
    case.clear_runs = min(case.clear_runs + 1, _CLEAR_RUNS_TO_FIX[case.kind]) if clear else 0
    case.fixed = clear and (case.fixed or case.clear_runs >= needed)
    return was != (case.clear_runs, case.fixed)


def _unreported(session: Session, judged: _Judged, tracked: list[_Tracked], newest: bool) -> list[Finding]:
    """The findings that deserve an alert and have none."""
    live = defaultdict(list)
    for one in tracked:
        if not one.case.fixed or one.alert.run_id == judged.row.id:
            live[one.case.series_id, one.case.kind].append(one)
    unreported, harmless = {}, PEERS | {judged.run.reference}
    for key, finding in judged.shown.items():
        if finding.fails or (finding.known and not finding.muted and finding.case.impl not in harmless):
            same = [one for one in live[key] if _is_same(judged, finding, one)]
            if all(judged.row.commit_time < one.alert.run.commit_time for one in same):
                for one in same:
                    _move_earlier(session, judged, one.alert, finding)
            if not same:
                unreported[key] = finding
    if unreported:
        # A known finding raises an alert only if it never had one, as when its mute has just expired.
        had = select(AlertCaseRow.series_id, AlertCaseRow.kind, Alert.id).join(Alert)
        of_these = is_among(AlertCaseRow.series_id, {series_id for series_id, _ in unreported})
        covers = cache(lambda alert_id: _covers(session, session.get_one(Alert, alert_id), judged.row, newest))
        for series_id, kind, alert_id in session.execute(had.where(of_these)).all():
            if (series_id, kind) in unreported and (unreported[series_id, kind].known or covers(alert_id)):
                del unreported[series_id, kind]
    return list(unreported.values())


def _covers(session: Session, alert: Alert, row: RunRow, newest: bool) -> bool:
    """Whether a run is a rerun of the alert's commit, or a late one from the range of an alert that is over."""
    if alert.run.sha == row.sha:
        return not (newest and alert.state == "fixed")  # at the head of the branch, that is a relapse
    if newest or alert.state != "fixed" or alert.good_sha is None or row.commit_time > alert.run.commit_time:
        return False
    return row.sha in descendants(session, alert.project_id, alert.good_sha, _LONGEST_RANGE)


def _is_same(judged: _Judged, finding: Finding, tracked: _Tracked) -> bool:
    if finding.kind != "regression" or tracked.alert.run.sha == judged.row.sha:
        return True
    case = _case_row(judged, finding)
    return is_same_step(case.before, case.after, tracked.case.after)


def _move_earlier(session: Session, judged: _Judged, alert: Alert, finding: Finding) -> None:
    """A run that arrives late can show that the trouble began before the alert says."""
    row = judged.row
    if row.commit_time < alert.run.commit_time and not finding.known and alert.bad_sha == alert.run.sha:
        alert.run, alert.run_id, alert.bad_sha, alert.good_sha = row, row.id, row.sha, judged.baseline_sha
        add_event(session, alert, SERVICE, None, f"An earlier commit, {row.sha[:8]}, has it too.")


def _open_new(session: Session, judged: _Judged, findings: list[Finding]) -> None:
    if not findings:
        return
    leading: dict[tuple[str, str], str] = {}
    for kind in reversed(_SLOW_KINDS):
        leading |= {_impl(finding): kind for finding in findings if finding.kind == kind}
    leaders, followers = [], defaultdict(list)
    for finding in findings:
        if finding.kind in _SLOW_KINDS and finding.kind != leading[_impl(finding)]:
            followers[_impl(finding)].append(finding)
        else:
            leaders.append(finding)
    for cause in group(leaders, [result.case for result in judged.run.results]):
        members = list(cause.findings)
        if cause.kind in _SLOW_KINDS:
            for impl in dict.fromkeys(map(_impl, cause.findings)):
                members += followers.pop(impl, [])
        good_sha = None if all(finding.known for finding in cause.findings) else judged.baseline_sha
        open_alert(session, judged.row, cause.title, [_case_row(judged, finding) for finding in members], good_sha)


def _impl(finding: Finding) -> tuple[str, str]:
    return finding.case.op, finding.case.impl


def _case_row(judged: _Judged, finding: Finding) -> AlertCaseRow:
    assert finding.position is not None
    series_id = int(judged.own.series_ids[finding.position])
    row = AlertCaseRow(series_id=series_id, kind=finding.kind, message=finding.message, ratio=finding.ratio)
    if finding.kind == "regression" and finding.ratio:
        higher = judged.run.results[finding.position].direction == "higher"
        row.after = float(judged.own.points["value"][finding.position])
        row.before = row.after * finding.ratio if higher else row.after / finding.ratio
    return row
