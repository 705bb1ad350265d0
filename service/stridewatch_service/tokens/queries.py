from sqlalchemy import select
from sqlalchemy.orm import Session

from stridewatch.schema.base import Page
from stridewatch.schema.project import TokenInfo
from stridewatch_service.projects.models import Project
from stridewatch_service.tokens.models import Token
from stridewatch_service.web.paging import Paging, page_of


def list_tokens(session: Session, project: Project, paging: Paging) -> Page[TokenInfo]:
    query = select(Token).where(Token.project_id == project.id)
    return page_of(session, query, Token.id, paging, TokenInfo.model_validate)
