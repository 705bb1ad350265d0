from fastapi import APIRouter

from stridewatch.schema.base import Page
from stridewatch.schema.project import NewProject, ProjectChange, ProjectInfo
from stridewatch_service.pipeline import decisions
from stridewatch_service.projects import actions
from stridewatch_service.tokens import queries
from stridewatch_service.tokens.dependencies import Admin, Bearer, Reader, ServiceAdmin
from stridewatch_service.web.dependencies import PagingDep, SessionDep

router = APIRouter(tags=["projects"])


@router.post("/projects", status_code=201)
def create_project(session: SessionDep, _: ServiceAdmin, new: NewProject) -> ProjectInfo:
    return ProjectInfo.model_validate(actions.create_project(session, new))


@router.get("/projects")
def list_projects(session: SessionDep, token: Bearer, paging: PagingDep) -> Page[ProjectInfo]:
    return queries.list_projects(session, token, paging)


@router.get("/projects/{project}")
def read_project(access: Reader) -> ProjectInfo:
    return ProjectInfo.model_validate(access.project)


@router.patch("/projects/{project}")
def change_project(session: SessionDep, access: Admin, change: ProjectChange) -> ProjectInfo:
    decisions.change_project(session, access.project, change)
    return ProjectInfo.model_validate(access.project)
