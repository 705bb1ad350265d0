"""What people and measurements say about an alert."""

from sqlalchemy.orm import Session

from stridewatch.schema.alerts import Decision, Triage
from stridewatch_service.alerts.models import ACTIVE, Alert, AlertEventRow
from stridewatch_service.series import mainline

SERVICE = "stridewatch"


def add_event(session: Session, alert: Alert, actor: str, state: str | None, note: str | None) -> None:
    session.add(AlertEventRow(alert_id=alert.id, actor=actor, state=state, note=note))


def decide(session: Session, alert: Alert, actor: str, state: Decision, note: str | None) -> None:
    """To call an alert fixed, or to bring back one that is over, holds only until a later run says otherwise."""
    for_now = state == "fixed" or (state != "false_alarm" and alert.state in ("fixed", "false_alarm"))
    alert.decided_after = last_run_id(session, alert.stream_id) if for_now else None
    alert.state = alert.decision = state
    add_event(session, alert, actor, state, note)


def last_run_id(session: Session, stream_id: int) -> int | None:
    return next((run.id for run in mainline.newest(session, stream_id, 1)), None)


def triage(session: Session, alert: Alert, actor: str, wanted: Triage) -> bool:
    """Returns whether that is news, as the fix of an active alert is. Hold the stream's lock."""
    is_news = wanted.state == "fixed" and alert.state in ACTIVE
    if wanted.state and wanted.state != alert.state:
        decide(session, alert, actor, wanted.state, wanted.note)
    elif wanted.note:
        add_event(session, alert, actor, None, wanted.note)
    return is_news
