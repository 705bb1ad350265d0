"""How a runner's attempt or job ends, and what follows."""

import uuid
from datetime import timedelta

from sqlalchemy import func
from sqlalchemy.orm import Session

from stridewatch.repositories import is_sha
from stridewatch.schema.fleet import JobInfo, JobState, Outcome, Presence
from stridewatch_service.alerts.models import Alert
from stridewatch_service.database.signals import signal
from stridewatch_service.errors import Conflict, Invalid
from stridewatch_service.fleet.baselines import runs_forked_at
from stridewatch_service.fleet.bisection import report_to_alert, summarize
from stridewatch_service.fleet.leases import jobs_held_by, record_presence, require_lease
from stridewatch_service.fleet.queries import find_job, job_info, work_of
from stridewatch_service.fleet.queueing import HELD_MESSAGE, TOPIC, add_to_log, close_job
from stridewatch_service.jobs.models import UNFINISHED, Job
from stridewatch_service.pipeline.judging import accept_run
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow
from stridewatch_service.tokens.access import Access
from stridewatch_service.verdicts.actions import queue_judging

_PAUSES = (2, 10)  # seconds before the attempt that follows each machine's fault
_MOST_ATTEMPTS = 10


def end_job(session: Session, job: Job, state: JobState, message: str | None) -> None:
    """Hold the job's row."""
    close_job(session, job, state, message)
    if job.kind == "measure":
        for row in runs_forked_at(session, job):
            queue_judging(session, row)
    elif job.alert_id is not None:
        report_to_alert(session, job, session.get_one(Alert, job.alert_id))
    elif job.run_id is not None:
        queue_judging(session, session.get_one(RunRow, job.run_id))


def try_again(session: Session, job: Job, message: str, *, fault: bool) -> None:
    """Take the lease away and queue the job again, unless it has had its chances."""
    job.faults += fault
    job.lease_token = job.lease_until = None
    if job.faults > len(_PAUSES) or job.attempts >= _MOST_ATTEMPTS:
        end_job(session, job, "failed", f"Gave up after {job.attempts} attempts. {message}")
        return
    job.state, job.error = "queued", message
    job.not_before = func.now() + timedelta(seconds=_PAUSES[job.faults - 1] if fault else 0)
    add_to_log(session, job, f"[stridewatch] queued again: {message}\n")
    signal(session, TOPIC)


def cancel_job(session: Session, access: Access, job_id: int) -> JobInfo:
    job = find_job(session, access.project, job_id, lock=True)
    if job.state in UNFINISHED:
        end_job(session, job, "cancelled", f"Cancelled by {access.actor}.")
    elif job.state != "cancelled":
        raise Conflict(f"job {job_id} has already ended: it is {job.state}")
    return job_info(job)


def announce_runner(session: Session, project: Project, runner_id: uuid.UUID, presence: Presence) -> None:
    """A runner that says this has no job in hand. If it holds a lease, the answer to its claim never reached it."""
    record_presence(session, project, runner_id, presence)
    for job in jobs_held_by(session, project, runner_id):
        try_again(session, job, f"{presence.card.name} did not take it up.", fault=False)
        session.flush()


def finish_job(session: Session, access: Access, job_id: int, outcome: Outcome) -> JobInfo:
    """The run is stored and the job ended in one transaction. The same outcome again changes nothing."""
    job = find_job(session, access.project, job_id, lock=True)
    if job.lease_token == outcome.token and job.state in ("done", "failed"):
        return job_info(job)
    require_lease(job, outcome.token)
    add_to_log(session, job, outcome.log)
    message = outcome.message or "The runner gave no reason."
    match outcome.ending:
        case "done":
            _accept(session, access, job, outcome)
        case "needs_approval" if job.kind == "measure" and outcome.commit and job.expires_at is None:
            job.state, job.error, job.lease_token, job.lease_until = "held", HELD_MESSAGE, None, None
            job.payload = job.payload | {"commit": outcome.commit}
        case "machine_fault" | "handed_back":
            try_again(session, job, message, fault=outcome.ending == "machine_fault")
        case _:
            end_job(session, job, "failed", message)
    session.flush()
    return job_info(job)


def _accept(session: Session, access: Access, job: Job, outcome: Outcome) -> None:
    work = work_of(job)
    if job.kind == "measure" and outcome.run:
        if is_sha(work.commit) and outcome.run.commit.sha != work.commit:
            raise Invalid(f"job {job.id} is for the commit {work.commit}, and the run is not")
        job.run_id = accept_run(session, access, outcome.run)[0].id
        job.payload = job.payload | {"commit": outcome.run.commit.sha}
        end_job(session, job, "done", None)
    elif job.kind == "confirm" and outcome.comparison:
        job.result = {"comparison": outcome.comparison.model_dump(mode="json")}
        end_job(session, job, "done", summarize(outcome.comparison))
    elif job.kind == "bisect" and outcome.bisection:
        job.result = {"bisection": outcome.bisection.model_dump(mode="json")}
        end_job(session, job, "done", outcome.bisection.message)
    else:
        raise Invalid(f"the outcome lacks the result of a {job.kind} job")
