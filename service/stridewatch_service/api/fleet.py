"""The routes for people, and for GitHub."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from stridewatch.schema.base import Page
from stridewatch.schema.fleet import GithubHook, JobInfo, JobLog, JobState, NewJob, NewTrigger, RunnerInfo, TriggerInfo
from stridewatch_service.fleet import actions, github, queries, triggers
from stridewatch_service.pipeline import endings
from stridewatch_service.tokens.dependencies import Admin, Reader, Writer
from stridewatch_service.web.bodies import read_small_body
from stridewatch_service.web.dependencies import DatabaseDep, PagingDep, RowId, SessionDep

router = APIRouter(prefix="/projects/{project}", tags=["fleet"])


@router.post(
    "/jobs",
    status_code=HTTPStatus.CREATED,
    responses={200: {"model": JobInfo, "description": "The same job was already in the queue."}},
)
def queue_job(session: SessionDep, access: Writer, new: NewJob, response: Response) -> JobInfo:
    """Ask the fleet to measure a commit."""
    job, created = actions.queue_job(session, access, new)
    response.status_code = HTTPStatus.CREATED if created else HTTPStatus.OK
    return job


@router.get("/jobs")
def list_jobs(
    session: SessionDep,
    access: Reader,
    paging: PagingDep,
    state: Annotated[list[JobState] | None, Query()] = None,
    commit: Annotated[str | None, Query(pattern="^[0-9a-fA-F]{1,64}$", description="A sha, or its start.")] = None,
) -> Page[JobInfo]:
    return queries.list_jobs(session, access.project, state or (), commit, paging)


@router.get("/jobs/{job_id}")
def read_job(session: SessionDep, access: Reader, job_id: RowId) -> JobInfo:
    return queries.get_job(session, access.project, job_id)


@router.get("/jobs/{job_id}/log")
def read_log(
    session: SessionDep, access: Reader, job_id: RowId, after: Annotated[int, Query(ge=0, lt=2**53)] = 0
) -> JobLog:
    return queries.read_log(session, access.project, job_id, after)


@router.post("/jobs/{job_id}/cancel")
def cancel_job(session: SessionDep, access: Writer, job_id: RowId) -> JobInfo:
    """A runner that has the job stops it at its next heartbeat."""
    return endings.cancel_job(session, access, job_id)


@router.post("/jobs/{job_id}/approve")
def approve_job(session: SessionDep, access: Writer, job_id: RowId) -> JobInfo:
    """Let runners run this one commit from a fork."""
    return actions.approve_job(session, access, job_id)


@router.post("/alerts/{alert_id}/confirm")
def confirm_alert(session: SessionDep, access: Writer, alert_id: RowId) -> JobInfo:
    """Measure an alert's cases again, at the two ends of its range."""
    return actions.confirm_alert(session, access, alert_id)


@router.post("/alerts/{alert_id}/bisect")
def bisect_alert(session: SessionDep, access: Writer, alert_id: RowId) -> JobInfo:
    """Look for the commit that brought an alert in."""
    return actions.bisect_alert(session, access, alert_id)


@router.get("/runners")
def list_runners(session: SessionDep, access: Reader, paging: PagingDep) -> Page[RunnerInfo]:
    return queries.list_runners(session, access.project, paging)


@router.post("/triggers", status_code=HTTPStatus.CREATED)
def add_trigger(session: SessionDep, access: Writer, trigger: NewTrigger) -> TriggerInfo:
    return triggers.add_trigger(session, access, trigger)


@router.get("/triggers")
def list_triggers(session: SessionDep, access: Reader, paging: PagingDep) -> Page[TriggerInfo]:
    return queries.list_triggers(session, access.project, paging)


@router.delete("/triggers/{trigger_id}", status_code=HTTPStatus.NO_CONTENT)
def remove_trigger(session: SessionDep, access: Writer, trigger_id: RowId) -> None:
    triggers.remove_trigger(session, access, trigger_id)


@router.post("/github/secret")
def renew_github_secret(session: SessionDep, access: Admin) -> GithubHook:
    """Make the secret that GitHub signs its events with, in place of any other."""
    return github.renew_secret(session, access.project)


@router.post("/github")
async def receive_github_event(
    database: DatabaseDep,
    request: Request,
    project: str,
    x_github_event: Annotated[str, Header()] = "",
    x_hub_signature_256: Annotated[str, Header()] = "",
) -> Page[JobInfo]:
    """GitHub's webhook. Its signature stands in for a token."""
    body = await read_small_body(request)
    jobs = await database.run(lambda s: github.receive(s, project, x_github_event, x_hub_signature_256, body))
    return Page(items=jobs)
