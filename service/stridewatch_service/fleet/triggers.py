"""Standing orders: schedules, and what to queue for GitHub's events."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from stridewatch.repositories import UnsafeName, check_revision
from stridewatch.schema.fleet import NewTrigger, TriggerInfo
from stridewatch_service.fleet.models import TriggerRow
from stridewatch_service.fleet.queueing import add_job, order_measuring
from stridewatch_service.projects.models import Project
from stridewatch_service.projects.queries import get_in_project
from stridewatch_service.tokens.access import Access


def add_trigger(session: Session, access: Access, trigger: NewTrigger) -> TriggerInfo:
    """The same trigger again is the one that is there."""
    stored = trigger.model_dump(mode="json")
    row = session.scalar(
        select(TriggerRow).where(TriggerRow.project_id == access.project.id, TriggerRow.trigger == stored).limit(1)
    )
    if row is None:
        first = (trigger.start or datetime.now(UTC)) if trigger.every else None
        row = TriggerRow(project_id=access.project.id, trigger=stored, next_at=first, created_by=access.actor)
        session.add(row)
        session.flush()
    return TriggerInfo.model_validate(row)


def remove_trigger(session: Session, access: Access, trigger_id: int) -> None:
    session.delete(get_in_project(session, access.project, TriggerRow, "trigger", trigger_id))


def fire_schedules(session: Session) -> None:
    """Queue each schedule that is due. Times that were missed are not made up for."""
    due = select(TriggerRow, func.now()).where(TriggerRow.next_at <= func.now()).with_for_update(skip_locked=True)
    for row, now in session.execute(due).all():
        trigger = NewTrigger.model_validate(row.trigger)
        assert trigger.every is not None
        period = timedelta(seconds=trigger.every)
        row.next_at = now + period - (now - (row.next_at or now)) % period
        try:
            branch = check_revision(trigger.branch or session.get_one(Project, row.project_id).default_branch)
        except UnsafeName:
            branch = None
        add_job(session, row.project_id, order_measuring(trigger, None, branch), f"schedule {row.id}")
