from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import BindParameter, Select, and_, func, select
from sqlalchemy.orm import Session, undefer

from stridewatch.schema.base import Page
from stridewatch.schema.fleet import Card, JobInfo, JobLog, Needs, RunnerInfo, TriggerInfo, Work
from stridewatch_service.database.paging import Listing, Paging, page_of
from stridewatch_service.errors import NotFound
from stridewatch_service.fleet.models import LogChunk, RunnerRow, TriggerRow
from stridewatch_service.jobs.models import UNFINISHED, Job
from stridewatch_service.projects.models import Project

# A runner is heard from at least once in each long poll.
_IS_ONLINE = and_(RunnerRow.state != "gone", RunnerRow.seen_at > func.now() - timedelta(seconds=75))
_ORDERS: dict[str, Any] = {
    "state": Job.state,
    "id": Job.id,
    "suite": Job.payload["suite"].astext,
    "runner": Job.card["name"].astext,
    "message": Job.error,
    "created_at": Job.created_at,
    "kind": Job.kind,
}


def fleet_jobs(project_id: int | BindParameter[int]) -> Select[Job]:
    return select(Job).where(Job.project_id == project_id, Job.needs.is_not(None))


def find_job(session: Session, project: Project, job_id: int, *, lock: bool = False) -> Job:
    query = fleet_jobs(project.id).where(Job.id == job_id)
    job = session.scalar(query.with_for_update(key_share=True) if lock else query)
    if job is None:
        raise NotFound(f"project {project.name} has no job {job_id}")
    return job


def get_job(session: Session, project: Project, job_id: int) -> JobInfo:
    return job_info(find_job(session, project, job_id))


def search_jobs(session: Session, project: Project, states: Sequence[str]) -> Listing[Job]:
    """Unfinished ones first, then the newest. With no states, all."""
    query = fleet_jobs(project.id).options(undefer(Job.run_uuid)).order_by(Job.state.not_in(UNFINISHED), Job.id.desc())
    return Listing(session, query.where(Job.state.in_(states)) if states else query, _ORDERS)


def list_jobs(
    session: Session, project: Project, states: Sequence[str], commit: str | None, paging: Paging
) -> Page[JobInfo]:
    query = search_jobs(session, project, states).query.order_by(None)
    if commit:
        query = query.where(Job.payload["commit"].astext.startswith(commit.lower(), autoescape=True))
    return page_of(session, query, Job.id, paging, job_info)


def jobs_of_alert(session: Session, project: Project, alert_id: int) -> list[JobInfo]:
    """The confirmations and bisections that were asked for an alert, newest first."""
    query = fleet_jobs(project.id).where(Job.alert_id == alert_id).order_by(Job.id.desc()).limit(50)
    return [job_info(job) for job in session.scalars(query)]


def work_of(job: Job) -> Work:
    return Work.model_validate(job.payload)


def job_info(job: Job) -> JobInfo:
    copied = ("id", "kind", "state", "needs", "priority", "attempts", "alert_id", "created_by", "approved_by")
    derived = {
        "work": job.payload,
        "runner": job.card and job.card["name"],
        "message": job.error,
        "run_id": job.run_id and job.run_uuid,
    }
    fields = {name: getattr(job, name) for name in (*copied, "created_at", "started_at", "finished_at")}
    return JobInfo.model_validate(fields | derived | (job.result or {}))


def read_log(session: Session, project: Project, job_id: int, after: int = 0) -> JobLog:
    """The log of all of a job's attempts, from a cursor on."""
    job = find_job(session, project, job_id)
    query = select(LogChunk.id, LogChunk.text).where(LogChunk.job_id == job.id, LogChunk.id > after)
    chunks = session.execute(query.order_by(LogChunk.id)).all()
    text = "".join(chunk.text for chunk in chunks)
    return JobLog(text=text, next=chunks[-1].id if chunks else after, ended=job.state not in UNFINISHED)


def list_runners(session: Session, project: Project, paging: Paging) -> Page[RunnerInfo]:
    """Those heard from in the last day, newest first."""
    running = select(Job.runner_id, Job.id).where(Job.project_id == project.id, Job.state == "running")
    jobs = {row.runner_id: row.id for row in session.execute(running)}
    online = set(session.scalars(select(RunnerRow.id).where(RunnerRow.project_id == project.id, _IS_ONLINE)))

    def view(row: RunnerRow) -> RunnerInfo:
        state = "offline" if row.id not in online else "busy" if row.uuid in jobs else row.state
        known = {"id": row.uuid, "state": state, "job_id": jobs.get(row.uuid), "seen_at": row.seen_at}
        return RunnerInfo.model_validate(row.card | known)

    return page_of(session, select(RunnerRow).where(RunnerRow.project_id == project.id), RunnerRow.id, paging, view)


def online_cards(session: Session, project_id: int) -> list[Card]:
    cards = session.scalars(select(RunnerRow.card).where(RunnerRow.project_id == project_id, _IS_ONLINE))
    return [Card.model_validate(card) for card in cards]


def runner_fits(session: Session, project_id: int, needs: Needs) -> bool:
    """Whether a runner that is online could take such a job."""
    return any(map(needs.fit, online_cards(session, project_id)))


def list_triggers(session: Session, project: Project, paging: Paging) -> Page[TriggerInfo]:
    """Schedules, and what is queued for GitHub's events."""
    query = select(TriggerRow).where(TriggerRow.project_id == project.id)
    return page_of(session, query, TriggerRow.id, paging, TriggerInfo.model_validate)
