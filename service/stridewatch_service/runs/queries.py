from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field
from sqlalchemy import Select, bindparam, or_, select
from sqlalchemy.orm import Session, contains_eager

from stridewatch.schema.base import Page
from stridewatch.schema.listing import DeviceInfo, RunInfo
from stridewatch_service.database.paging import Listing, Paging, page_of
from stridewatch_service.errors import NotFound
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow, Stream

_BY_UUID = select(RunRow).where(RunRow.project_id == bindparam("project"), RunRow.uuid == bindparam("uuid"))
_ORDERS: dict[str, Any] = {
    "verdict": RunRow.status,
    "subject": RunRow.subject,
    "branch": RunRow.branch,
    "suite": Stream.suite,
    "model": Stream.device_model,
    "results": RunRow.result_count,
    "committed": RunRow.commit_time,
    "sha": RunRow.sha,
    "source": RunRow.source,
    "id": RunRow.uuid,
}


@dataclass(frozen=True)
class RunSearch:
    commit: str | None = None  # a sha, or the start of one
    branch: str | None = None
    suite: str | None = None
    model: str | None = None
    status: str | None = None
    token: Annotated[int, Field(ge=1, lt=2**31)] | None = None  # the id of the one that posted it
    include_retracted: bool = False


def get_run(session: Session, project: Project, run_id: UUID) -> RunRow:
    row = session.scalar(_BY_UUID, {"project": project.id, "uuid": run_id})
    if row is None:
        raise no_such_run(project, run_id)
    return row


def no_such_run(project: Project, run_id: UUID) -> NotFound:
    return NotFound(f"project {project.name} has no run {run_id}")


def _of_project(project: Project, search: RunSearch) -> Select[RunRow]:
    wanted = {
        RunRow.branch: search.branch,
        Stream.suite: search.suite,
        Stream.device_model: search.model,
        RunRow.status: search.status,
        RunRow.posted_by["token_id"].as_integer(): search.token,
    }
    query = select(RunRow).join(Stream).options(contains_eager(RunRow.stream)).where(RunRow.project_id == project.id)
    return query.where(*(column == value for column, value in wanted.items() if value))


def list_runs(session: Session, project: Project, search: RunSearch, paging: Paging) -> Page[RunInfo]:
    query = _of_project(project, search)
    if not search.include_retracted:
        query = query.where(RunRow.retraction.is_(None))
    if search.commit:
        query = query.where(RunRow.sha.startswith(search.commit.lower(), autoescape=True))
    return page_of(session, query, RunRow.id, paging, run_info)


def search_runs(session: Session, project: Project, search: RunSearch) -> Listing[RunRow]:
    """Newest first. Here `commit` may also be a tag, or words of a subject or branch."""
    query = _of_project(project, search).order_by(RunRow.id.desc())
    if commit := (search.commit or "").strip():
        by_words = (column.icontains(commit, autoescape=True) for column in (RunRow.subject, RunRow.branch))
        by_sha = RunRow.sha.startswith(commit.lower(), autoescape=True)
        query = query.where(or_(by_sha, RunRow.tags.contains([commit]), *by_words))
    return Listing(session, query, _ORDERS)


def get_stream(session: Session, stream_id: int) -> Stream:
    return session.get_one(Stream, stream_id)


def list_streams(session: Session, project: Project) -> list[Stream]:
    order = (Stream.device_model, Stream.suite, Stream.id)
    return list(session.scalars(select(Stream).where(Stream.project_id == project.id).order_by(*order)))


def run_info(row: RunRow) -> RunInfo:
    columns = vars(row.stream) | vars(row)
    device = DeviceInfo(kind=row.stream.device_kind, model=row.stream.device_model, uuid=row.card)
    commit = columns | {"time": row.commit_time}
    return RunInfo.model_validate(columns | {"id": row.uuid, "commit": commit, "device": device})
