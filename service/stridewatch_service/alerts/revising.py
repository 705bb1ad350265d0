"""What judging a run again does to the alerts that it opened."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from stridewatch_service.alerts.actions import SERVICE, move
from stridewatch_service.alerts.models import Alert, AlertEventRow
from stridewatch_service.alerts.tracking import LONGEST_RANGE, Judged, Tracked, TrackedCase, by_alert
from stridewatch_service.commits.queries import descendants

_WITHDRAWN = "Its run no longer shows it, now that it is judged again."


def revise(session: Session, judged: Judged, tracked: list[Tracked]) -> None:
    """A nearer baseline, a rule or a confirmation can narrow, take back or bring back this run's alerts."""
    for alert, cases in by_alert(tracked).items():
        if alert.run_id != judged.row.id or alert.from_history:
            continue
        findings = [judged.shown[key] for case in cases if (key := (case.series_id, case.kind)) in judged.shown]
        if not findings and alert.state == "open" and not judged.verdict.confirming:
            move(session, alert, SERVICE, "false_alarm", _WITHDRAWN)
        elif any(_still_fails(judged, case) for case in cases) and _was_withdrawn(session, alert):
            move(session, alert, SERVICE, "open", "Its run shows it after all, now that it is judged again.")
        if any(not finding.known for finding in findings) and alert.bad_sha == judged.row.sha:
            _narrow(session, alert, judged.baseline_sha)


def _still_fails(judged: Judged, case: TrackedCase) -> bool:
    finding = judged.shown.get((case.series_id, case.kind))
    return finding is not None and finding.fails and not case.fixed


def _was_withdrawn(session: Session, alert: Alert) -> bool:
    """Whether judging made it a false alarm, and not a person or a measurement."""
    moves = select(AlertEventRow.note).where(AlertEventRow.alert_id == alert.id, AlertEventRow.state.is_not(None))
    return alert.state == "false_alarm" and session.scalar(moves.order_by(AlertEventRow.id.desc())) == _WITHDRAWN


def _narrow(session: Session, alert: Alert, baseline: str | None) -> None:
    """Take the baseline for the good commit, unless a bisection has found a nearer one."""
    if baseline and alert.good_sha not in descendants(session, alert.project_id, baseline, LONGEST_RANGE):
        alert.good_sha = baseline
