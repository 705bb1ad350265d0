from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from stridewatch_service.errors import NotFound
from stridewatch_service.projects.models import Project

RowT = TypeVar("RowT")


def get_in_project(session: Session, project: Project, table: type[RowT], noun: str, key: int) -> RowT:
    if (row := session.scalar(select(table).filter_by(project_id=project.id, id=key))) is None:
        raise NotFound(f"project {project.name} has no {noun} {key}")
    return row
