"""Prometheus metrics. They are totals over the service, and name no project."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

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


def exposition(backlogs: Sequence[tuple[str, int, float]] | None) -> bytes:
    """`backlogs` has each kind of job with how many are due and for how long. It is None where the database is away."""
    _DATABASE_UP.set(backlogs is not None)
    _WAITING.clear()
    _LONGEST_WAIT.clear()
    for kind, jobs, seconds in backlogs or ():
        _WAITING.labels(kind).set(jobs)
        _LONGEST_WAIT.labels(kind).set(seconds)
    return generate_latest(REGISTRY)
