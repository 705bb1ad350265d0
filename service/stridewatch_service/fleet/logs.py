"""Adding to a job's log. Hold the job's row."""

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.schema.fleet import MAX_LOG
from stridewatch_service.fleet.models import LogChunk
from stridewatch_service.jobs.models import Job


def append_chunk(session: Session, job: Job, number: int, text: str) -> None:
    """Store what a runner sent, unless it is there already or the attempt's log is full."""
    if text:
        used = select(func.sum(LogChunk.size)).where(LogChunk.job_id == job.id, LogChunk.attempt == job.attempts)
        append(session, job, text[: max(MAX_LOG - (session.scalar(used) or 0), 0)], number)


def append(session: Session, job: Job, text: str, number: int | None = None) -> None:
    if text:
        chunk = {"job_id": job.id, "attempt": job.attempts, "number": number, "size": len(text), "text": text}
        session.execute(insert(LogChunk).on_conflict_do_nothing(), chunk)
