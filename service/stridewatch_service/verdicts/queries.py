from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from stridewatch.schema.verdict import Verdict
from stridewatch_service.database.packing import unpack
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.queries import get_run
from stridewatch_service.verdicts.models import VerdictRow


def _stored(session: Session, run_id: int) -> bytes | None:
    data = session.scalar(select(VerdictRow.data).where(VerdictRow.run_id == run_id))
    return unpack(data) if data else None


def load_verdict(session: Session, run_id: int) -> Verdict | None:
    """A run's last verdict, even while it waits to be judged again."""
    data = _stored(session, run_id)
    return Verdict.model_validate_json(data) if data else None


def ready_verdict_json(session: Session, project: Project, run_id: UUID) -> bytes | None:
    row = get_run(session, project, run_id)
    return _stored(session, row.id) if row.status else None
