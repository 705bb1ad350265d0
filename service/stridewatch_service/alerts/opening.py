"""Alerts for the troubles that have none."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.schema.case import Case
from stridewatch.schema.verdict import Finding, Verdict
from stridewatch.wording import counted
from stridewatch_service.alerts.actions import SERVICE, add_event
from stridewatch_service.alerts.causes import MOST_ALERTS, by_cause
from stridewatch_service.alerts.lines import Line
from stridewatch_service.alerts.models import ACTIVE, Alert, AlertCaseRow
from stridewatch_service.alerts.observations import metric_of, place_of
from stridewatch_service.alerts.queries import cases_of
from stridewatch_service.alerts.troubles import Trouble
from stridewatch_service.database.bulk import copy_rows, write
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.series.arrays import run_points
from stridewatch_service.series.queries import load_cases
from stridewatch_service.verdicts.queries import load_verdict

CaseValues = Mapping[str, Any]  # the columns of an alert's case, less the alert
_MOST_NAMED = 3  # groups in a title


class AtHand(NamedTuple):
    """A run that is in memory already, and so need not be read again."""

    run_id: int
    verdict: Verdict
    cases: Sequence[Case]


def open_alerts(
    session: Session, line: Line, troubles: Iterable[Trouble], at_hand: AtHand | None, split_from: Alert | None = None
) -> list[Alert]:
    """Returns those that are news. One that is split from another keeps what was decided about that."""
    may_join = split_from is None or (split_from.state, split_from.decision) == ("open", None)
    by_start = defaultdict(list)
    for trouble in troubles:
        by_start[trouble.start].append(trouble)
    opened = [
        alert
        for row in sorted(by_start, key=place_of)
        for alert in _open_at(session, line, row, by_start[row], at_hand, may_join)
    ]
    if split_from is None:
        return list(filter(is_news, opened))
    for alert in opened:
        if not may_join:
            alert.state, alert.decision = split_from.state, split_from.decision
            alert.decided_after = split_from.decided_after
        add_event(session, alert, SERVICE, alert.state, f"Split from alert {split_from.id}.")
    return []


def is_news(opened: Alert) -> bool:
    """What is over already, or comes from imported history, is not worth a message."""
    return opened.state == "open" and opened.run.source == "measured"


def _open_at(
    session: Session, line: Line, row: RunRow, troubles: list[Trouble], at_hand: AtHand | None, may_join: bool
) -> list[Alert]:
    own, known = run_points(session, row.id), at_hand if at_hand and at_hand.run_id == row.id else None
    verdict = known.verdict if known else load_verdict(session, row.id)
    assert own is not None
    assert verdict is not None
    series_ids, by_key = line.as_now(own).series_ids.tolist(), {trouble.key: trouble for trouble in troubles}

    def trouble_of(finding: Finding) -> Trouble | None:
        series_id = -1 if finding.position is None else series_ids[finding.position]
        return by_key.get((series_id, finding.kind, metric_of(finding.metric, finding.cause)))

    new = {trouble: finding for finding in verdict.findings if (trouble := trouble_of(finding))}
    origin = {id(finding): trouble for trouble, finding in new.items()}
    opened = []
    for cause in by_cause(
        list(new.values()), known.cases if known else cases_in(session, row.id), room_at(session, row)
    ):
        members = [(origin[id(finding)], finding) for finding in cause.findings]
        cases = [_case_values(trouble, finding) for trouble, finding in members]
        opened += open_alert(session, line.stream_id, row, cause.title, cases, members[0][0].good_sha, may_join)
    return opened


def room_at(session: Session, row: RunRow) -> int:
    """How many more alerts a run may open."""
    return MOST_ALERTS - session.execute(select(func.count()).where(Alert.run_id == row.id)).scalar_one()


def cases_in(session: Session, run_id: int) -> list[Case]:
    own = run_points(session, run_id)
    assert own is not None
    return load_cases(session, own.series_ids)


def _case_values(trouble: Trouble, finding: Finding) -> CaseValues:
    key = dict(zip(("series_id", "kind", "metric"), trouble.key, strict=True))
    levels = {"ratio": finding.ratio, "before": trouble.before, "after": trouble.after}
    return key | levels | {"message": finding.message, "faults": list(trouble.faults), "fixed": False}


def open_alert(
    session: Session,
    stream_id: int,
    run: RunRow,
    title: str,
    cases: Sequence[CaseValues],
    good_sha: str | None,
    may_join: bool = True,
) -> list[Alert]:
    """Returns the alert that has the cases, unless they are over and joined one because the run has no room.

    The first case gives a new alert its kind. Where all are over already, it is recorded as fixed.
    """
    worst = max((case for case in cases if case["kind"] == cases[0]["kind"]), key=lambda case: case["ratio"] or 0)
    are_over = all(case["fixed"] for case in cases)
    if may_join and room_at(session, run) < 1 and (host := _likest(session, stream_id, run, worst["kind"], good_sha)):
        add_cases(session, host, cases)
        if not are_over:  # nobody has looked at these
            host.state, host.decision, host.decided_after = "open", None, None
        note = f"It took in {counted(len(cases), 'more case')}, as its run has {MOST_ALERTS} alerts."
        add_event(session, host, SERVICE, host.state, note)
        return [] if are_over else [host]
    alert = Alert(
        project_id=run.project_id,
        stream_id=stream_id,
        stream=session.get_one(Stream, stream_id),
        state="fixed" if are_over else "open",
        title=title,
        case_count=len({case["series_id"] for case in cases}),
        good_sha=good_sha,
        bad_sha=run.sha,
        run=run,
        from_history=worst.get("from_history", False),
        **{name: worst[name] for name in ("kind", "message", "ratio")},
    )
    session.add(alert)
    session.flush()
    copy_rows(session, AlertCaseRow.__tablename__, [{"alert_id": alert.id, **case} for case in cases])
    add_event(session, alert, SERVICE, alert.state, f"First seen at {run.sha[:8]}.")
    return [alert]


def _likest(session: Session, stream_id: int, run: RunRow, kind: str, good_sha: str | None) -> Alert | None:
    """A closed alert would hide what joined it. Of equals, the last is the one that has the rare ways of failing."""
    unclosed = select(Alert).filter_by(run_id=run.id, stream_id=stream_id).where(Alert.state.in_((*ACTIVE, "muted")))
    same_range = (Alert.bad_sha == run.sha) & Alert.good_sha.is_not_distinct_from(good_sha)
    return session.scalar(
        unclosed.order_by(~same_range, Alert.kind != kind, Alert.state != "open", Alert.id.desc()).limit(1)
    )


def add_cases(session: Session, alert: Alert, cases: Iterable[CaseValues]) -> None:
    write(session, insert(AlertCaseRow).on_conflict_do_nothing(), [{"alert_id": alert.id, **case} for case in cases])
    retitle(session, alert)


def lead_with_worst(session: Session, alert: Alert) -> None:
    [worst] = cases_of(session, alert).fetch(0, 1)
    alert.kind, alert.message, alert.ratio = worst.kind, worst.message, worst.ratio


def retitle(session: Session, alert: Alert) -> None:
    """Describe an alert anew, after it has gained or lost cases."""
    columns = AlertCaseRow.series_id, AlertCaseRow.kind, AlertCaseRow.faults
    members = session.execute(select(*columns).filter_by(alert_id=alert.id)).all()
    lead_with_worst(session, alert)
    alert.case_count = len({member.series_id for member in members})
    cases = zip(members, load_cases(session, [member.series_id for member in members]), strict=True)
    findings = [Finding(kind=member.kind, case=case, faults=member.faults) for member, case in cases]
    alert.title = "; ".join(cause.title for cause in by_cause(findings, cases_in(session, alert.run_id), _MOST_NAMED))
