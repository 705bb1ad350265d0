"""The fleet's chore: lapsed leases, jobs that nobody will take, schedules, and what is old."""

import math
import time
from datetime import timedelta

from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.orm import Session

from stridewatch.schema.fleet import Needs
from stridewatch_service.database.signals import signal
from stridewatch_service.fleet.leases import IS_DUE
from stridewatch_service.fleet.models import LogChunk, RunnerRow
from stridewatch_service.fleet.queries import runner_fits
from stridewatch_service.fleet.queueing import PATIENCE, TOPIC
from stridewatch_service.fleet.triggers import fire_schedules
from stridewatch_service.jobs.models import IS_UNFINISHED, Job
from stridewatch_service.pipeline.endings import end_job, try_again

_OUTAGE_S = 10.0
_LEAST_GRACE_S = 15.0
_TIDY_EVERY_S = 3600.0
_LONGEST_WAIT = timedelta(hours=6)
_RUNNERS_KEPT = timedelta(days=1)
_LOGS_KEPT = timedelta(days=30)


class Upkeep:
    def __init__(self) -> None:
        self._last_round = self._last_tidied = -math.inf

    def __call__(self, session: Session) -> None:
        now = time.monotonic()
        if now - self._last_round > _OUTAGE_S:
            _extend_leases(session)
        _end_lapsed(session)
        _expire(session)
        fire_schedules(session)
        # A retry comes due with no signal of its own.
        if session.scalar(
            select(exists().where(IS_DUE, Job.faults > 0, Job.not_before > func.now() - timedelta(0, 2)))
        ):
            signal(session, TOPIC)
        if now - self._last_tidied > _TIDY_EVERY_S:
            _tidy(session)
            self._last_tidied = now
        self._last_round = now


def _extend_leases(session: Session) -> None:
    """No heartbeat could arrive while the service or its database was away, and that is no runner's fault."""
    grace = func.greatest(Job.lease_seconds, _LEAST_GRACE_S) * timedelta(seconds=1)
    running = select(Job.id).where(Job.state == "running").with_for_update(skip_locked=True, key_share=True)
    extend = update(Job).where(Job.id.in_(running)).values(lease_until=func.now() + grace)
    session.execute(extend, execution_options={"synchronize_session": False})


def _end_lapsed(session: Session) -> None:
    lapsed = select(Job).where(Job.state == "running", Job.lease_until < func.now())
    for job in session.scalars(lapsed.with_for_update(skip_locked=True, key_share=True)).all():
        try_again(session, job, f"{(job.card or {}).get('name')} fell silent, and its lease lapsed.", fault=True)


def _expire(session: Session) -> None:
    """A verdict must not wait for ever on a job that no runner takes."""
    overdue = select(Job, func.now()).where(IS_UNFINISHED, Job.state == "queued", Job.expires_at < func.now())
    for job, now in session.execute(overdue.with_for_update(skip_locked=True, key_share=True)).all():
        needs = Needs.model_validate(job.needs)
        if now - job.created_at < _LONGEST_WAIT and runner_fits(session, job.project_id, needs):
            job.expires_at = now + PATIENCE
        else:
            end_job(session, job, "failed", f"No runner with a {needs.model} took it in time.")


def _tidy(session: Session) -> None:
    session.execute(delete(RunnerRow).where(RunnerRow.seen_at < func.now() - _RUNNERS_KEPT))
    old = exists().where(Job.id == LogChunk.job_id, Job.finished_at < func.now() - _LOGS_KEPT)
    session.execute(delete(LogChunk).where(old), execution_options={"synchronize_session": False})
