from uuid import UUID

import msgspec
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from stridewatch.schema.verdict import Verdict
from stridewatch_service.database.bulk import fetch_binary
from stridewatch_service.database.packing import unpack
from stridewatch_service.jobs.models import Job
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.cases import shared_case
from stridewatch_service.runs.queries import get_run
from stridewatch_service.verdicts.actions import JUDGE


def _stored(session: Session, run_id: int) -> bytes | None:
    rows = fetch_binary(session, "SELECT data FROM verdicts WHERE run_id = %s", run_id)
    return unpack(rows[0][0]) if rows else None


def load_verdict(session: Session, run_id: int) -> Verdict | None:
    """A run's last verdict, even while it waits to be judged again."""
    data = _stored(session, run_id)
    if data is None:
        return None
    fields = msgspec.json.decode(data)
    for finding in (*fields["findings"], *fields["doubts"]):
        finding.update({name: shared_case(finding[name]) for name in ("case", "against") if finding[name]})
    return Verdict.model_validate(fields)


def ready_verdict_json(session: Session, project: Project, run_id: UUID) -> bytes | None:
    row = get_run(session, project, run_id)
    # A rule that was added while the run was being judged leaves it with a status and another job.
    again = exists().where(Job.kind == JUDGE, Job.state == "queued", Job.payload.contains({"run": row.id}))
    return _stored(session, row.id) if row.status and not session.scalar(select(again)) else None
