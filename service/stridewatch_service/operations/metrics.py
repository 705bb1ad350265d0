"""Prometheus metrics. They are totals over the service, and name no project."""

from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from stridewatch_service.jobs.models import Job

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_SECONDS = (0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 20, 60)
REQUESTS = Counter("stridewatch_requests", "Requests answered.", ["method", "route", "status"], registry=REGISTRY)
REQUEST_SECONDS = Histogram(
    "stridewatch_request_seconds", "Time to answer.", ["method", "route"], buckets=_SECONDS, registry=REGISTRY
)
RESULTS = Counter("stridewatch_results_stored", "Results of the runs that were stored.", registry=REGISTRY)
JOB_SECONDS = Histogram(
    "stridewatch_job_seconds", "Time of a background job.", ["kind"], buckets=_SECONDS, registry=REGISTRY
)
JOB_FAILURES = Counter("stridewatch_job_failures", "Failed tries of background jobs.", ["kind"], registry=REGISTRY)

_DATABASE_UP = Gauge("stridewatch_database_up", "1 if the database answers.", registry=REGISTRY)
_WAITING = Gauge("stridewatch_jobs_waiting", "Jobs that are due and not done.", ["kind"], registry=REGISTRY)
_LONGEST_WAIT = Gauge("stridewatch_job_wait_seconds", "How long the oldest has been due.", ["kind"], registry=REGISTRY)


@dataclass(frozen=True)
class Backlog:
    kind: str
    jobs: int
    seconds: float


def backlogs(session: Session) -> list[Backlog]:
    waited = func.extract("epoch", func.now() - func.min(Job.not_before))
    due = select(Job.kind, func.count(), waited).where(Job.state == "queued", Job.not_before <= func.now())
    return [Backlog(kind, jobs, float(seconds)) for kind, jobs, seconds in session.execute(due.group_by(Job.kind))]


def exposition(found: list[Backlog] | None) -> bytes:
    """`found` is None where the database did not answer."""
    _DATABASE_UP.set(found is not None)
    _WAITING.clear()
    _LONGEST_WAIT.clear()
    for backlog in found or ():
        _WAITING.labels(backlog.kind).set(backlog.jobs)
        _LONGEST_WAIT.labels(backlog.kind).set(backlog.seconds)
    return generate_latest(REGISTRY)
