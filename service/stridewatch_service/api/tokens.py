from fastapi import APIRouter

from stridewatch.schema.base import Page
from stridewatch.schema.project import IssuedToken, NewToken, TokenInfo
from stridewatch_service.tokens import actions, queries
from stridewatch_service.tokens.dependencies import Admin
from stridewatch_service.web.dependencies import PagingDep, RowId, SessionDep

router = APIRouter(prefix="/projects/{project}/tokens", tags=["tokens"])


@router.post("", status_code=201)
def create_token(session: SessionDep, access: Admin, new: NewToken) -> IssuedToken:
    return actions.issue_token(session, access.project, new)


@router.get("")
def list_tokens(session: SessionDep, access: Admin, paging: PagingDep) -> Page[TokenInfo]:
    return queries.list_tokens(session, access.project, paging)


@router.delete("/{token_id}", status_code=204)
def revoke_token(session: SessionDep, access: Admin, token_id: RowId) -> None:
    actions.revoke_token(session, access.project, token_id)
