"""How an attempt or a job ends, and what follows. Hold the job's row."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import func
from sqlalchemy.orm import Session

from stridewatch.schema.fleet import JobState
from stridewatch_service.alerts.models import Alert
from stridewatch_service.database.signals import signal
from stridewatch_service.fleet import logs
from stridewatch_service.fleet.baselines import rejudge_forks
from stridewatch_service.fleet.bisection import report_to_alert
from stridewatch_service.fleet.queueing import TOPIC
from stridewatch_service.jobs.models import Job
from stridewatch_service.runs.models import RunRow
from stridewatch_service.verdicts.actions import queue_judging

_PAUSES = (2, 10)  # seconds before the attempt that follows each machine's fault
_MOST_ATTEMPTS = 10


def end_job(session: Session, job: Job, state: JobState, message: str | None) -> None:
    job.state, job.error, job.finished_at, job.lease_until = state, message, datetime.now(UTC), None
    if state != "done":
        logs.append(session, job, f"[stridewatch] {state}: {message}\n")
    if job.kind == "measure":
        rejudge_forks(session, job)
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
    logs.append(session, job, f"[stridewatch] queued again: {message}\n")
    signal(session, TOPIC)
