from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.schema.project import NewProject, ProjectChange
from stridewatch_service.errors import Conflict
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.actions import redraw_mainline


def create_project(session: Session, new: NewProject) -> Project:
    project: Project | None = session.scalar(
        insert(Project).values(**new.model_dump()).on_conflict_do_nothing().returning(Project)
    )
    if project is None:
        raise Conflict(f"there is already a project named {new.name}")
    return project


def change_project(session: Session, project: Project, change: ProjectChange) -> None:
    if change.public is not None:
        project.public = change.public
    if "repository_url" in change.model_fields_set:
        project.repository_url = change.repository_url
    if change.default_branch not in (None, project.default_branch):
        project.default_branch = change.default_branch or project.default_branch
        redraw_mainline(session, project)
