"""Adding to a job's log, beside what its heartbeats bring. Hold the job's row."""

from sqlalchemy.orm import Session

from stridewatch_service.fleet.models import LogChunk
from stridewatch_service.jobs.models import Job


def append(session: Session, job: Job, text: str) -> None:
    if text:
        session.add(LogChunk(job_id=job.id, attempt=job.attempts, size=len(text), text=text))
