"""Opening an alert, and moving it between states."""

from collections.abc import Sequence

from sqlalchemy import update
from sqlalchemy.orm import Session

from stridewatch.schema.alerts import State, Triage
from stridewatch_service.alerts.models import ACTIVE, Alert, AlertCaseRow, AlertEventRow
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.runs.models import RunRow

SERVICE = "stridewatch"


def open_alert(
    session: Session,
    run: RunRow,
    title: str,
    cases: Sequence[AlertCaseRow],
    good_sha: str | None,
    *,
    from_history: bool = False,
) -> Alert:
    """The first case gives the alert its kind. Where all are over already, it is recorded as fixed."""
    worst = max((case for case in cases if case.kind == cases[0].kind), key=lambda case: case.ratio or 0)
    alert = Alert(
        project_id=run.project_id,
        stream_id=run.stream_id,
        kind=worst.kind,
        state="fixed" if all(case.fixed for case in cases) else "open",
        title=title,
        message=worst.message,
        ratio=worst.ratio,
        case_count=len({case.series_id for case in cases}),
        good_sha=good_sha,
        bad_sha=run.sha,
        run=run,
        from_history=from_history,
    )
    session.add(alert)
    session.flush()
    for case in cases:
        case.alert_id = alert.id
    session.add_all(cases)
    add_event(session, alert, SERVICE, alert.state, f"First seen at {run.sha[:8]}.")
    return alert


def is_news(opened: Alert) -> bool:
    """What is over already, or comes from imported history, is not worth a message."""
    return opened.state == "open" and opened.run.source == "measured"


def add_event(session: Session, alert: Alert, actor: str, state: str | None, note: str | None) -> None:
    session.add(AlertEventRow(alert_id=alert.id, actor=actor, state=state, note=note))


def move(session: Session, alert: Alert, actor: str, state: State, note: str | None) -> list[Alert]:
    """Returns the alert if the move is news, as the fix of an active one is."""
    was_active, alert.state = alert.state in ACTIVE, state
    add_event(session, alert, actor, state, note)
    return [alert] if state == "fixed" and was_active else []


def triage(session: Session, alert: Alert, actor: str, wanted: Triage) -> list[Alert]:
    hold(session, Lock.STREAM, alert.stream_id)
    session.refresh(alert)
    if wanted.state is None or wanted.state == alert.state:
        if wanted.note:
            add_event(session, alert, actor, None, wanted.note)
        return []
    if "fixed" in (alert.state, wanted.state):
        of_alert = update(AlertCaseRow).where(AlertCaseRow.alert_id == alert.id)
        session.execute(of_alert.values(fixed=wanted.state == "fixed", clear_runs=0))
    return move(session, alert, actor, wanted.state, wanted.note)
