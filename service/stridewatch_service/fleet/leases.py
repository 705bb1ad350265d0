"""What runners do: register, claim a job, and keep its lease."""

import uuid
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import and_, bindparam, exists, func, or_, select, text, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.repositories import is_sha
from stridewatch.schema.fleet import MAX_LOG, Card, Claim, Heartbeat, Lease, Needs, Presence
from stridewatch_service.errors import Conflict
from stridewatch_service.fleet.bisection import REVIEW
from stridewatch_service.fleet.models import RunnerRow
from stridewatch_service.fleet.queries import find_job, work_of
from stridewatch_service.jobs.models import IS_UNFINISHED, Job
from stridewatch_service.projects.models import Project
from stridewatch_service.verdicts.actions import JUDGE

IS_DUE = and_(IS_UNFINISHED, Job.state == "queued", Job.not_before <= func.now())

# Built once, since building a statement costs more than running it.
_IN_PROJECT = Job.project_id == bindparam("project")
_KINDS_DUE = select(Job.needs).where(_IN_PROJECT, IS_DUE).distinct()
_FIRST_DUE = (
    select(Job)
    .where(_IN_PROJECT, IS_DUE, Job.needs.in_(bindparam("fitting", expanding=True)))
    .order_by(Job.priority.desc(), Job.id)
    .limit(1)
    .with_for_update(skip_locked=True, key_share=True)
)
_HELD = (
    select(Job)
    .where(_IN_PROJECT, Job.runner_id == bindparam("runner"), Job.state == "running")
    .with_for_update(key_share=True)
)
# Most of a busy fleet's requests are heartbeats, so each is one statement. A chunk of the log is stored once, as far
# as the attempt has room. One that a crash loses is not worth a wait for the disk.
_RENEW = text("""
    WITH job AS (
        UPDATE jobs SET lease_until = now() + lease_seconds * interval '1 second'
        WHERE id = :job AND project_id = :project AND state = 'running' AND lease_token = :token
        RETURNING id, attempts, runner_id
    ), seen AS (
        UPDATE runners SET seen_at = now() FROM job WHERE project_id = :project AND uuid = job.runner_id
    ), chunk AS (
        SELECT job.id, job.attempts, left(:log, greatest(:room - coalesce(used.size, 0), 0)::int) AS text
        FROM job, LATERAL (SELECT sum(size) AS size FROM job_logs WHERE job_id = job.id AND attempt = job.attempts) used
    ), logged AS (
        INSERT INTO job_logs (job_id, attempt, number, size, text)
        SELECT id, attempts, :number, length(text), text FROM chunk WHERE text <> '' ON CONFLICT DO NOTHING
    )
    SELECT set_config('synchronous_commit', 'off', true) FROM job
""")


def claim(session: Session, project: Project, runner_id: uuid.UUID, wanted: Claim) -> Lease | None:
    """Lease the most urgent job that fits, and of those the oldest."""
    kinds = session.scalars(_KINDS_DUE, {"project": project.id})
    fitting = [needs for needs in kinds if Needs.model_validate(needs).fit(wanted.card)]
    if not fitting or (job := session.scalar(_FIRST_DUE, {"project": project.id, "fitting": fitting})) is None:
        return None
    work = work_of(job)
    job.state, job.attempts, job.started_at = "running", job.attempts + 1, func.now()
    job.runner_id, job.card = runner_id, wanted.card.model_dump(mode="json", exclude={"repos"})
    job.lease_token, job.lease_seconds = uuid.uuid4(), wanted.lease
    job.lease_until = func.now() + timedelta(seconds=wanted.lease)
    if not is_sha(work.commit):
        # The branch may move on from here, so asking for it again is no duplicate.
        job.digest = None
    facts = {"job_id": job.id, "token": job.lease_token, "kind": job.kind, "approved": job.approved_by is not None}
    return Lease.model_validate(facts | {"work": work, "default_branch": project.default_branch})


def jobs_held_by(session: Session, project: Project, runner_id: uuid.UUID) -> Sequence[Job]:
    return session.scalars(_HELD, {"project": project.id, "runner": runner_id}).all()


def is_pending(session: Session, project: Project, card: Card, idle_for: float) -> bool:
    """Whether a job may yet come to this runner: from a verdict, a retry, or a runner that has fallen silent."""
    # Verdicts first, since one turns into a job in a single commit.
    judging = Job.project_id == project.id, Job.state == "queued", Job.kind.in_((JUDGE, REVIEW))
    if session.scalar(select(exists().where(*judging))):
        return True
    since = RunnerRow.seen_at > func.now() - timedelta(seconds=idle_for)
    alive = exists().where(RunnerRow.project_id == project.id, RunnerRow.uuid == Job.runner_id, since)
    unsettled = or_(Job.state == "queued", and_(Job.state == "running", ~alive))
    kinds = session.scalars(select(Job.needs).where(Job.project_id == project.id, IS_UNFINISHED, unsettled).distinct())
    return any(Needs.model_validate(needs).fit(card) for needs in kinds)


def renew(session: Session, project: Project, job_id: int, heartbeat: Heartbeat) -> None:
    sent = {"project": project.id, "job": job_id, "room": MAX_LOG, **heartbeat.model_dump()}
    if session.connection().scalar(_RENEW, sent) is None:
        require_lease(find_job(session, project, job_id), heartbeat.token)


def require_lease(job: Job, token: uuid.UUID) -> None:
    if job.state == "cancelled":
        raise Conflict(f"job {job.id} was cancelled")
    if job.state != "running" or job.lease_token != token:
        raise Conflict(f"the lease on job {job.id} has lapsed")


def record_presence(session: Session, project: Project, runner_id: uuid.UUID, presence: Presence) -> None:
    values = {"card": presence.card.model_dump(mode="json"), "state": presence.state, "seen_at": func.now()}
    known = update(RunnerRow).where(RunnerRow.project_id == project.id, RunnerRow.uuid == runner_id).values(values)
    # An upsert would draw a new key at every poll, and use them all up.
    if session.scalar(known.returning(RunnerRow.id), execution_options={"synchronize_session": False}) is None:
        new = insert(RunnerRow).values(project_id=project.id, uuid=runner_id, **values)
        session.execute(new.on_conflict_do_nothing())
