"""Measuring the fork point of a branch or pull request, where it has no run."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from stridewatch.repositories import UnsafeName, check_revision
from stridewatch.schema.verdict import Lack, Verdict
from stridewatch_service.alerts.actions import SERVICE
from stridewatch_service.fleet.origins import Origin
from stridewatch_service.fleet.queries import fleet_jobs, work_of
from stridewatch_service.fleet.queueing import Order, add_job, last_job_like
from stridewatch_service.jobs.models import UNFINISHED, Job
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow, Stream

_AHEAD = 10
_MOST_WAITING = 200


def await_baseline(session: Session, row: RunRow, origin: Origin, verdict: Verdict) -> bool:
    """Queue the fork point if it is missing. Returns whether the verdict waits for it."""
    has_it = verdict.baseline is not None and verdict.baseline.sha == row.base_sha
    if row.mainline or row.base_sha in (None, row.sha) or has_it or not origin.at_hand:
        return False
    try:
        branch = check_revision(session.get_one(Project, row.project_id).default_branch)
    except UnsafeName:
        return False
    work = origin.work.model_copy(update={"commit": row.base_sha, "branch": branch, "pull_request": None})
    order = Order("measure", work, origin.needs, origin.priority + _AHEAD, expires=True)
    job = _under_way(session, row.project_id, order) or last_job_like(session, row.project_id, order)
    # One that failed before this run came gets another chance.
    if job is None or (job.state != "done" and job.finished_at and job.finished_at < row.received_at):
        job, _ = add_job(session, row.project_id, order, SERVICE)
    if job.state in UNFINISHED:
        verdict.notes.append(f"Job {job.id} is measuring the fork point, {str(row.base_sha)[:8]}.")
    elif job.state != "done":
        verdict.notes.append(f"Job {job.id} was to measure the fork point, but gave no run: {job.error}")
    if job.state in UNFINISHED and verdict.baseline is None:
        command = f"stridewatch check --commit {row.sha} --wait"
        verdict.lacks.append(Lack(cause="baseline", message="The fork point is not measured yet.", command=command))
    return job.state in UNFINISHED


def runs_forked_at(session: Session, job: Job) -> Sequence[RunRow]:
    """The runs that may have waited for this job."""
    work = work_of(job)
    if work.commit is None or work.pull_request:
        return []
    streams = select(Stream.id).where(Stream.project_id == job.project_id, Stream.suite == work.suite)
    forks = RunRow.stream_id.in_(streams), RunRow.base_sha == work.commit, RunRow.sha != work.commit, ~RunRow.mainline
    return session.scalars(select(RunRow).where(*forks).order_by(RunRow.id.desc()).limit(_MOST_WAITING)).all()


def _under_way(session: Session, project_id: int, order: Order) -> Job | None:
    """A job that someone else asked for, such as the push of that commit, and that may well give the same run."""
    same = order.work.model_dump(include={"commit", "suite", "environment", "filters", "pull_request"})
    query = fleet_jobs(project_id).where(Job.kind == "measure", Job.state.in_(("queued", "running")))
    for job in session.scalars(query.where(Job.payload.contains(same))):
        needs = job.needs or {}
        model = (needs["model"] or "").lower()
        if needs["labels"] == order.needs.labels and model in str(order.needs.model).lower():
            return job if needs["device"] in (None, order.needs.device) else None
    return None
