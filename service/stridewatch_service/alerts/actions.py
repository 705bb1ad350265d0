"""What people and measurements say about an alert."""

from datetime import timedelta

from sqlalchemy import exists, func, select, tuple_
from sqlalchemy.orm import Session

from stridewatch.schema.alerts import Decision, Triage
from stridewatch_service.alerts.models import ACTIVE, Alert, AlertEventRow
from stridewatch_service.alerts.observations import place_of
from stridewatch_service.runs.models import RunRow

SERVICE = "stridewatch"
_JUST_NOW = timedelta(minutes=1)


def add_event(session: Session, alert: Alert, actor: str, state: str | None, note: str | None) -> None:
    session.add(AlertEventRow(alert_id=alert.id, actor=actor, state=state, note=note))


def decide(session: Session, alert: Alert, actor: str, state: Decision, note: str | None) -> None:
    """To call an alert fixed, or to bring back one that is over, holds only until a later run says otherwise."""
    for_now = state == "fixed" or (state != "false_alarm" and alert.state in ("fixed", "false_alarm"))
    alert.decided_after = last_run_id(session, alert.stream_id) if for_now else None
    alert.decision = state
    if alert.state != "muted" or state not in ACTIVE:  # which it takes up once the rules no longer cover it
        alert.state = state
    add_event(session, alert, actor, state, note)


def last_run_id(session: Session, stream_id: int) -> int | None:
    """The last to arrive, wherever its commit lies."""
    return session.scalar(select(func.max(RunRow.id)).where(RunRow.stream_id == stream_id, RunRow.mainline))


def is_after_decision(session: Session, alert: Alert, decided_after: int, row: RunRow) -> bool:
    """Whether a run lies beyond all that had arrived by a decision, and are still history."""
    streams = {alert.stream_id, row.stream_id, session.get_one(RunRow, decided_after).stream_id}
    known = RunRow.stream_id.in_(streams), RunRow.mainline, RunRow.id <= decided_after
    return not session.scalar(select(exists().where(*known, tuple_(RunRow.ordered_at, RunRow.id) >= place_of(row))))


def triage(session: Session, alert: Alert, actor: str, wanted: Triage) -> bool:
    """Returns whether that is news, as the fix of an active alert is. Hold the stream's lock."""
    is_news = wanted.state == "fixed" and alert.state in ACTIVE
    if wanted.state and wanted.state != alert.state:
        decide(session, alert, actor, wanted.state, wanted.note)
    elif wanted.note and not _has_just_said(session, alert, actor, wanted.note):
        add_event(session, alert, actor, None, wanted.note)
    return is_news


def _has_just_said(session: Session, alert: Alert, actor: str, note: str) -> bool:
    """As at a second click, or a request that is tried again."""
    same = select(AlertEventRow.id).filter_by(alert_id=alert.id, actor=actor, note=note)
    return session.scalar(same.where(AlertEventRow.time > func.now() - _JUST_NOW).limit(1)) is not None
