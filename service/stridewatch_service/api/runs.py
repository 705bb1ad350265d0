from http import HTTPStatus
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session

from stridewatch.schema.base import Page
from stridewatch.schema.listing import RunInfo
from stridewatch.schema.run import PostedRun
from stridewatch_service.pipeline.judging import accept_run
from stridewatch_service.runs import content, queries
from stridewatch_service.runs.parsing import parse_run
from stridewatch_service.tokens.access import Access, Right
from stridewatch_service.tokens.dependencies import Reader, needs_briefly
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
        row, created = accept_run(session, access.project, parse_run(body))
        response.status_code = HTTPStatus.CREATED if created else HTTPStatus.OK
        return queries.run_info(row)

    return await database.run(accept)


@router.get("")
def list_runs(
    session: SessionDep, access: Reader, search: Annotated[queries.RunSearch, Depends()], paging: PagingDep
) -> Page[RunInfo]:
    """Newest first. `commit` may be the start of a sha."""
    return queries.list_runs(session, access.project, search, paging)


@router.get("/{run_id}", response_model=PostedRun)
def read_run(session: SessionDep, access: Reader, run_id: UUID) -> Response:
    """The run as posted, samples included."""
    row = queries.get_run(session, access.project, run_id)
    return StreamingResponse(content.stream_run_json(session, row), media_type="application/json")
