from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from stridewatch.schema.base import Page
from stridewatch.schema.project import ProjectInfo, TokenInfo
from stridewatch_service.database.paging import Paging, page_of
from stridewatch_service.projects.models import Project
from stridewatch_service.tokens.models import Token


def list_tokens(session: Session, project: Project, paging: Paging) -> Page[TokenInfo]:
    query = select(Token).where(Token.project_id == project.id)
    return page_of(session, query, Token.id, paging, TokenInfo.model_validate)


def list_projects(session: Session, token: Token | None, paging: Paging) -> Page[ProjectInfo]:
    """The projects that a token, or nobody in particular, may read."""
    query = select(Project)
    if token is None:
        query = query.where(Project.public)
    elif token.project_id is not None:
        query = query.where(or_(Project.public, Project.id == token.project_id))
    return page_of(session, query, Project.id, paging, ProjectInfo.model_validate)
