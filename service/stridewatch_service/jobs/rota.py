"""Which background job comes next. Projects take turns, so that one's backlog holds up no other."""

import contextlib
import itertools
import threading
from collections.abc import Iterator

from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.orm import Session, aliased

from stridewatch_service.jobs.models import Job

_IS_DUE = Job.kind == bindparam("kind"), Job.state == "queued", Job.not_before <= func.now()
_EARLIER = aliased(Job)
_WAITS_ITS_TURN = exists().where(_EARLIER.lane == Job.lane, _EARLIER.state == "queued", _EARLIER.id < Job.id)
_PROJECTS = select(Job.project_id).where(*_IS_DUE).group_by(Job.project_id).order_by(func.min(Job.id))
_OLDEST = (
    select(Job)
    .where(*_IS_DUE, Job.project_id == bindparam("project"), ~_WAITS_ITS_TURN)
    .order_by(Job.id)
    .limit(1)
    .with_for_update(skip_locked=True)
)


class Rota:
    """For the threads of one process that do one kind of job. No project has more than one of them at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy: set[int] = set()
        self._last_turn: dict[int, int] = {}
        self._turns = itertools.count(1)

    @contextlib.contextmanager
    def next_job(self, session: Session, kind: str) -> Iterator[Job | None]:
        """The oldest job of the project whose last turn is longest ago, with its row locked."""
        waiting, job = session.scalars(_PROJECTS, {"kind": kind}).all(), None
        with self._lock:
            for project_id in sorted(waiting, key=lambda project_id: self._last_turn.get(project_id, 0)):
                if project_id not in self._busy and (
                    job := session.scalar(_OLDEST, {"kind": kind, "project": project_id})
                ):
                    self._busy.add(project_id)
                    self._last_turn[project_id] = next(self._turns)
                    break
        try:
            yield job
        finally:
            if job:
                self._busy.discard(project_id)
