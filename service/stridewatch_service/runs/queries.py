from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from stridewatch.schema.base import Page
from stridewatch.schema.listing import CommitInfo, DeviceInfo, RunInfo
from stridewatch_service.errors import NotFound
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.web.paging import Paging, page_of

_BY_UUID = select(RunRow).where(RunRow.project_id == bindparam("project"), RunRow.uuid == bindparam("uuid"))


@dataclass(frozen=True)
class RunSearch:
    commit: str | None = None  # a sha, or the start of one
    branch: str | None = None
    suite: str | None = None
    model: str | None = None
    status: str | None = None


def get_run(session: Session, project: Project, run_id: UUID) -> RunRow:
    row = session.scalar(_BY_UUID, {"project": project.id, "uuid": run_id})
    if row is None:
        raise no_such_run(project, run_id)
    return row


def no_such_run(project: Project, run_id: UUID) -> NotFound:
    return NotFound(f"project {project.name} has no run {run_id}")


def list_runs(session: Session, project: Project, search: RunSearch, paging: Paging) -> Page[RunInfo]:
    query = select(RunRow).where(RunRow.project_id == project.id)
    if search.commit:
        query = query.where(RunRow.sha.startswith(search.commit.lower(), autoescape=True))
    if search.branch:
        query = query.where(RunRow.branch == search.branch)
    if search.suite:
        query = query.where(RunRow.stream.has(Stream.suite == search.suite))
    if search.model:
        query = query.where(RunRow.stream.has(Stream.device_model == search.model))
    if search.status:
        query = query.where(RunRow.status == search.status)
    return page_of(session, query, RunRow.id, paging, run_info)


def list_streams(session: Session, project: Project) -> list[Stream]:
    order = (Stream.device_model, Stream.suite, Stream.id)
    return list(session.scalars(select(Stream).where(Stream.project_id == project.id).order_by(*order)))


def run_info(row: RunRow) -> RunInfo:
    stream = row.stream
    commit = CommitInfo(
        sha=row.sha,
        branch=row.branch,
        time=row.commit_time,
        dirty=row.dirty,
        subject=row.subject,
        pull_request=row.pull_request,
    )
    return RunInfo.model_validate(
        {
            "id": row.uuid,
            "commit": commit,
            "device": DeviceInfo(kind=stream.device_kind, model=stream.device_model, uuid=row.card),
            "timer": stream.timer,
            "environment": stream.environment,
            "suite": stream.suite,
            "filters": row.filters,
            "source": row.source,
            "received_at": row.received_at,
            "result_count": row.result_count,
            "status": row.status,
        }
    )
