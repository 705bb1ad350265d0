from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.schema.project import NewProject
from stridewatch_service.errors import Conflict
from stridewatch_service.projects.models import Project


def create_project(session: Session, new: NewProject) -> Project:
    project: Project | None = session.scalar(
        insert(Project).values(**new.model_dump()).on_conflict_do_nothing().returning(Project)
    )
    if project is None:
        raise Conflict(f"there is already a project named {new.name}")
    return project
