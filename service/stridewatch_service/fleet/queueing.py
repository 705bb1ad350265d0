"""Putting a job in the queue, once, and taking it out."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.repositories import repository_key
from stridewatch.schema.fleet import JobKind, JobSpec, JobState, Needs, Work
from stridewatch_service.database.signals import signal
from stridewatch_service.fleet.models import LogChunk
from stridewatch_service.fleet.queries import fleet_jobs
from stridewatch_service.jobs.models import IS_UNFINISHED, Job

TOPIC = "fleet"
PATIENCE = timedelta(minutes=10)
HELD_MESSAGE = "Its commit is on no branch of the repository, as a fork's is not, so it waits for approval."


@dataclass(frozen=True)
class Order:
    """A job that is not yet in the queue. One that `expires` fails if no runner is there for it."""

    kind: JobKind
    work: Work
    needs: Needs
    priority: int = 0
    held: bool = False
    expires: bool = False
    approved_by: str | None = None
    run_id: int | None = None
    alert_id: int | None = None

    @property
    def digest(self) -> bytes:
        work = self.work.model_dump(exclude={"timeout", "repo"}, exclude_defaults=True)
        identity = [self.kind, work, self.needs.model_dump(exclude_defaults=True), self.run_id, self.alert_id]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).digest()


def order_measuring(
    spec: JobSpec, commit: str | None, branch: str | None, pull_request: int | None = None, shard: str | None = None
) -> Order:
    work = Work(
        suite=spec.suite,
        repo=spec.repo,
        commit=commit,
        branch=branch,
        pull_request=pull_request,
        filters=sorted(set(spec.filters)),
        shard=shard,
        environment=spec.environment,
        timeout=spec.timeout,
    )
    needs = Needs(repo=repository_key(spec.repo), device=spec.device, model=spec.model, labels=sorted(set(spec.labels)))
    return Order("measure", work, needs, spec.priority)


def add_job(session: Session, project_id: int, order: Order, actor: str) -> tuple[Job, bool]:
    """Returns the job, and False where it was in the queue already. That one then takes the higher priority."""
    values = {
        "project_id": project_id,
        "kind": order.kind,
        "payload": order.work.model_dump(mode="json"),
        "needs": order.needs.model_dump(mode="json"),
        "digest": order.digest,
        "priority": order.priority,
        "state": "held" if order.held else "queued",
        "error": HELD_MESSAGE if order.held else None,
        "expires_at": func.now() + PATIENCE if order.expires else None,
        "created_by": actor,
        "approved_by": order.approved_by,
        "run_id": order.run_id,
        "alert_id": order.alert_id,
    }
    # The twin can end between the insert that met it and the look for it.
    while True:
        if job := session.scalar(insert(Job).values(values).on_conflict_do_nothing().returning(Job)):
            signal(session, TOPIC)
            return job, True
        if job := session.scalar(fleet_jobs(project_id).where(Job.digest == order.digest, IS_UNFINISHED)):
            job.priority = max(job.priority, order.priority)
            return job, False


def last_job_like(session: Session, project_id: int, order: Order) -> Job | None:
    return session.scalar(fleet_jobs(project_id).where(Job.digest == order.digest).order_by(Job.id.desc()).limit(1))


def close_job(session: Session, job: Job, state: JobState, message: str | None) -> None:
    job.state, job.error, job.finished_at, job.lease_until = state, message, datetime.now(UTC), None
    if state != "done":
        add_to_log(session, job, f"[stridewatch] {state}: {message}\n")


def add_to_log(session: Session, job: Job, text: str) -> None:
    if text:
        session.add(LogChunk(job_id=job.id, attempt=job.attempts, size=len(text), text=text))
