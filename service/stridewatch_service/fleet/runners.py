"""Keeping the list of runners."""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import delete, func, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.schema.fleet import Presence
from stridewatch_service.fleet.models import RunnerRow
from stridewatch_service.projects.models import Project

_REMEMBERED = timedelta(days=1)


def record_presence(session: Session, project: Project, runner_id: UUID, presence: Presence) -> None:
    values = {"card": presence.card.model_dump(mode="json"), "state": presence.state, "seen_at": func.now()}
    known = update(RunnerRow).where(RunnerRow.project_id == project.id, RunnerRow.uuid == runner_id).values(values)
    # An upsert would draw a new key at every poll, and use them all up.
    if session.scalar(known.returning(RunnerRow.id), execution_options={"synchronize_session": False}) is None:
        new = insert(RunnerRow).values(project_id=project.id, uuid=runner_id, **values)
        session.execute(new.on_conflict_do_nothing())


def forget_old_runners(session: Session) -> None:
    session.execute(delete(RunnerRow).where(RunnerRow.seen_at < func.now() - _REMEMBERED))
