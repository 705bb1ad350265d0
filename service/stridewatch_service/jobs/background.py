"""The service's own jobs.

Each is claimed, done and deleted in one transaction. If the process dies, the row's lock goes with it and
another process takes the job at once, with none of the first attempt's writes in place.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import Interval, bindparam, func, insert, select
from sqlalchemy.orm import Session

from stridewatch_service.database.bulk import write
from stridewatch_service.database.connection import Database, is_outage
from stridewatch_service.database.signals import Signals, signal
from stridewatch_service.jobs.models import Job
from stridewatch_service.jobs.rota import Rota
from stridewatch_service.metrics import JOB_FAILURES, JOB_SECONDS

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0
_COMPLAIN_EVERY = 60.0
_MOST_STARTS = 6

_ADD = insert(Job).values(not_before=func.now() + bindparam("delay", type_=Interval))
# The lock keeps a waiting job from starting before a new run is committed. One that has started is passed over.
_WAITING = (
    select(Job.id)
    .where(Job.lane == bindparam("lane"), Job.state == "queued")
    .limit(1)
    .with_for_update(read=True, skip_locked=True)
)


class TryAgain(Exception):
    """An expected failure of a task, which is logged with no traceback. The retry waits `after` seconds or more."""

    def __init__(self, reason: str, after: float = 0) -> None:
        super().__init__(reason)
        self.after = after


@dataclass(frozen=True)
class Task:
    """How to do one kind of job. `pauses` are the seconds before each retry; after the last, `give_up` is called."""

    do: Callable[[Session, Job], None]
    pauses: tuple[float, ...] = (1, 5)
    give_up: Callable[[Session, Job], None] | None = None
    threads: int = 1


def enqueue(
    session: Session,
    project_id: int,
    kind: str,
    payload: Mapping[str, Any],
    *,
    lane: str | None = None,
    delay: float = 0,
) -> None:
    job = {"project_id": project_id, "kind": kind, "payload": dict(payload), "lane": lane}
    write(session, _ADD, job | {"delay": timedelta(seconds=delay)})
    if not delay:
        signal(session, f"job:{kind}")


def enqueue_once(session: Session, project_id: int, kind: str, stream_id: int, delay: float) -> None:
    """A job for a stream, unless one like it is still waiting."""
    if session.scalar(_WAITING, {"lane": (lane := f"{kind}:{stream_id}")}) is None:
        enqueue(session, project_id, kind, {"stream": stream_id}, lane=lane, delay=delay)


def do_next(session: Session, kind: str, task: Task, rota: Rota | None = None) -> bool:
    """Do the next job of a kind that is due. Returns False where there is none."""
    with (rota or Rota()).next_job(session, kind) as job:
        if job:
            _do(session, job, task)
        return job is not None


def _do(session: Session, job: Job, task: Task) -> None:
    kind = job.kind
    if job.faults >= _MOST_STARTS:
        log.error("%s job %d is given up: it outlasted %d starts of the service", kind, job.id, job.faults)
        JOB_FAILURES.labels(kind).inc()
        job.error = "The service stopped each time before finishing it. It may need more memory than there is."
        _give_up(session, job, task)
        return
    try:
        with JOB_SECONDS.labels(kind).time(), session.begin_nested():
            task.do(session, job)
    except Exception as error:
        if is_outage(error):
            raise
        JOB_FAILURES.labels(kind).inc()
        log.warning("%s job %d failed: %s", kind, job.id, error, exc_info=not isinstance(error, TryAgain))
        _retry_or_give_up(session, job, task, error)
    else:
        session.delete(job)


def _retry_or_give_up(session: Session, job: Job, task: Task, error: Exception) -> None:
    job.error = f"{type(error).__name__}: {error}"[:2000].replace("\x00", "")
    if job.attempts < len(task.pauses):
        pause = max(task.pauses[job.attempts], error.after if isinstance(error, TryAgain) else 0)
        job.not_before = func.clock_timestamp() + timedelta(seconds=pause)
    else:
        _give_up(session, job, task)
    job.attempts, job.faults = job.attempts + 1, 0


def _give_up(session: Session, job: Job, task: Task) -> None:
    job.state = "failed"
    if task.give_up:
        task.give_up(session, job)


def count_start(session: Session, kind: str) -> None:
    """Mark the job that a starting process does first. One that kills the process is first again at every start."""
    with Rota().next_job(session, kind) as job:
        if job:
            job.faults += 1


def backlogs(session: Session) -> list[tuple[str, int, float]]:
    waited = func.extract("epoch", func.now() - func.min(Job.not_before))
    due = select(Job.kind, func.count(), waited).where(Job.state == "queued", Job.not_before <= func.now())
    return [(kind, jobs, float(seconds)) for kind, jobs, seconds in session.execute(due.group_by(Job.kind))]


class Background:
    """Threads for each kind of job, so that a slow webhook never holds up a verdict, and one for each chore.

    A chore is called every second in every service process, and must be safe beside itself.
    """

    def __init__(
        self,
        database: Database,
        signals: Signals,
        tasks: Mapping[str, Task],
        chores: Mapping[str, Callable[[Session], None]],
    ) -> None:
        self._database, self._signals = database, signals
        self._stopping = threading.Event()
        self._quiet_until: dict[str, float] = {}
        steps: list[tuple[str, Callable[[Session], object]]] = list(chores.items())
        for kind, task in tasks.items():
            steps += [(kind, partial(do_next, kind=kind, task=task, rota=Rota()))] * task.threads
        self._kinds = list(tasks)
        self._threads = [
            threading.Thread(target=self._repeat, args=(name, step), name=name, daemon=True) for name, step in steps
        ]

    def start(self) -> None:
        for kind in self._kinds:
            self._attempt(kind, partial(count_start, kind=kind))
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._signals.stop()
        # A job that is still going after this is rolled back, and done by the next process.
        deadline = time.monotonic() + 3
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(max(deadline - time.monotonic(), 0))

    def _repeat(self, name: str, step: Callable[[Session], object]) -> None:
        woken = threading.Event()
        with self._signals.subscribed(f"job:{name}", woken.set):
            while not self._stopping.is_set():
                woken.clear()
                if not self._attempt(name, step) and not self._stopping.is_set():
                    woken.wait(_LOOK_EVERY)

    def _attempt(self, name: str, step: Callable[[Session], object]) -> bool:
        """Whether there may be more to do at once."""
        try:
            with self._database.sessions.begin() as session:
                return bool(step(session))
        except Exception as error:
            if time.monotonic() >= self._quiet_until.get(name, 0):
                self._quiet_until[name] = time.monotonic() + _COMPLAIN_EVERY
                log.warning("%s is held up: %s", name, str(error).partition("\n")[0], exc_info=not is_outage(error))
            return False
