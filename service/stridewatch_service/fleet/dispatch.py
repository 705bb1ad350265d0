"""Where runners wait for a job: on the event loop, with no connection.

One task a process hears of new jobs, reads the queue once, and wakes one runner that fits for each job.
"""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from stridewatch.schema.fleet import Card, Lease, Needs
from stridewatch_service.database.connection import Database
from stridewatch_service.database.signals import Signals
from stridewatch_service.errors import Unavailable
from stridewatch_service.fleet.leases import IS_DUE
from stridewatch_service.fleet.queueing import TOPIC
from stridewatch_service.jobs.models import Job


@dataclass(frozen=True)
class _Demand:
    project_id: int
    needs: Needs
    jobs: int


@dataclass(eq=False)
class _Waiter:
    project_id: int
    card: Card
    woken: asyncio.Event = field(default_factory=asyncio.Event)


def _read_demand(session: Session) -> list[_Demand]:
    query = select(Job.project_id, Job.needs, func.count()).where(IS_DUE).group_by(Job.project_id, Job.needs)
    return [_Demand(project, Needs.model_validate(needs), jobs) for project, needs, jobs in session.execute(query)]


class Dispatcher:
    def __init__(self, database: Database, signals: Signals) -> None:
        self._database, self._signals = database, signals
        self._waiters: dict[_Waiter, None] = {}  # longest waiting first
        self._watcher: asyncio.Task[None] | None = None
        self._looks: set[asyncio.Task[bool | None]] = set()
        self._closing = False

    async def wait(
        self,
        project_id: int,
        card: Card,
        claim: Callable[[], Awaitable[Lease | None]],
        is_gone: Callable[[], Awaitable[bool]],
        seconds: float,
    ) -> Lease | None:
        """Call `claim` now, and each time that there is a job for this runner, until it gets one or time is up."""
        waiter, deadline = _Waiter(project_id, card), time.monotonic() + seconds
        self._waiters[waiter] = None
        try:
            while not self._closing and not await is_gone():
                waiter.woken.clear()
                if (lease := await claim()) or deadline <= time.monotonic():
                    return lease
                if self._watcher is None or self._watcher.done():
                    self._watcher = asyncio.create_task(self._watch())
                await asyncio.wait_for(waiter.woken.wait(), deadline - time.monotonic())
        except TimeoutError:
            pass
        finally:
            del self._waiters[waiter]
            if waiter.woken.is_set() and not self._closing:
                self._pass_on()
        return None

    async def _watch(self) -> None:
        while self._waiters and not self._closing:
            # With no end to the wait, it gives None only when the service stops.
            self._closing = await self._signals.wait_for(TOPIC, self._look, float("inf")) is None
        for waiter in self._waiters:
            waiter.woken.set()

    def _pass_on(self) -> None:
        """A runner left with a wake-up unused, which another must get."""
        look = asyncio.create_task(self._look())
        self._looks.add(look)
        look.add_done_callback(self._looks.discard)

    async def _look(self) -> bool | None:
        """Returns True once no runner waits."""
        if not self._waiters:
            return True
        # While the database is away there is nothing to hand out, and the next look is seconds off.
        with contextlib.suppress(SQLAlchemyError, Unavailable):
            chosen: set[_Waiter] = set()
            for demand in await self._database.run(_read_demand):
                free = (w for w in self._waiters if w.project_id == demand.project_id and w not in chosen)
                chosen.update(itertools.islice((w for w in free if demand.needs.fit(w.card)), demand.jobs))
            for waiter in chosen:
                waiter.woken.set()
        return None
