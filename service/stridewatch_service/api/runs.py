from http import HTTPStatus
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session

from stridewatch.schema.base import Page
from stridewatch.schema.listing import Retract, RunInfo
from stridewatch.schema.run import PostedRun
from stridewatch_service.pipeline import decisions
from stridewatch_service.pipeline.judging import accept_run
from stridewatch_service.runs import content, queries
from stridewatch_service.runs.parsing import parse_run
from stridewatch_service.tokens.access import Access, Right
from stridewatch_service.tokens.dependencies import Admin, Reader, needs_briefly
from stridewatch_service.web.bodies import read_large_body
from stridewatch_service.web.dependencies import DatabaseDep, PagingDep, SessionDep
from stridewatch_service.web.openapi import body_of

router = APIRouter(prefix="/projects/{project}/runs", tags=["runs"])


@router.post(
    "",
    status_code=HTTPStatus.CREATED,
    responses={200: {"model": RunInfo, "description": "The same run was already stored."}},
    openapi_extra=body_of(PostedRun),
)
async def post_run(
    database: DatabaseDep,
    access: Annotated[Access, Depends(needs_briefly(Right.POST_RUNS))],
    request: Request,
    response: Response,
) -> RunInfo:
    """Store a run, whole or not at all. The body may be gzipped. Other content under a stored id is 409."""
    body = await read_large_body(request)

    def accept(session: Session) -> RunInfo:
        row, created = accept_run(session, access, parse_run(body))
        response.status_code = HTTPStatus.CREATED if created else HTTPStatus.OK
        return queries.run_info(row)

    return await database.run(accept)


@router.get("")
def list_runs(
    session: SessionDep, access: Reader, search: Annotated[queries.RunSearch, Depends()], paging: PagingDep
) -> Page[RunInfo]:
    """Newest first. `commit` may be the start of a sha. Retracted runs are left out unless asked for."""
    return queries.list_runs(session, access.project, search, paging)


@router.get("/{run_id}", response_model=PostedRun)
def read_run(session: SessionDep, access: Reader, run_id: UUID) -> Response:
    """The run as posted, samples included."""
    row = queries.get_run(session, access.project, run_id)
    return StreamingResponse(content.stream_run_json(session, row), media_type="application/json")


@router.post("/{run_id}/retract")
def retract_run(session: SessionDep, access: Admin, run_id: UUID, wanted: Retract | None = None) -> RunInfo:
    """Take a run out of history and of `check`, and judge again what it was the baseline of. It stays readable."""
    row = queries.get_run(session, access.project, run_id)
    decisions.retract(session, access, row, wanted.reason if wanted else None)
    return queries.run_info(row)
