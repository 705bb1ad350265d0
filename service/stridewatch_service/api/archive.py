from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from sqlalchemy.orm import Session

from stridewatch.schema.archive import Record
from stridewatch.schema.base import Page
from stridewatch_service.archive import actions, queries
from stridewatch_service.projects.models import Project
from stridewatch_service.tokens.access import Access, Right
from stridewatch_service.tokens.dependencies import Admin, needs_briefly
from stridewatch_service.web.bodies import parse_body, read_large_body
from stridewatch_service.web.dependencies import DatabaseDep, SessionDep
from stridewatch_service.web.openapi import body_of

router = APIRouter(prefix="/projects/{project}/archive", tags=["export"])


@router.get("", response_model=Page[Record])
def export_records(
    session: SessionDep,
    access: Admin,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,9}\.[0-9]\.[0-9]{1,9}$")] = None,
) -> Response:
    """The records of an export, in the order in which they must be restored. A page may be empty."""
    page = queries.export_page(session, access.project, cursor)
    return Response(page.model_dump_json(exclude_unset=True), media_type="application/json")


@router.post(
    "",
    status_code=HTTPStatus.CREATED,
    response_class=Response,
    responses={200: {"description": "It added nothing."}},
    openapi_extra=body_of(Record),
)
async def restore_record(
    database: DatabaseDep, access: Annotated[Access, Depends(needs_briefly(Right.ADMINISTER))], request: Request
) -> Response:
    """Restore one record of an export. The same record again is harmless."""
    body = await read_large_body(request)

    def restore(session: Session) -> bool:
        return actions.restore(parse_body(Record, body).root, session, session.get_one(Project, access.project.id))

    return Response(status_code=HTTPStatus.CREATED if await database.run(restore) else HTTPStatus.OK)
