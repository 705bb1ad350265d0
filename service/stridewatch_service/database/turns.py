"""Queueing for something scarce, on the event loop."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from stridewatch_service.errors import Unavailable


class Turns:
    """Lets `count` requests through at a time. One that has waited `patience` seconds is told to come back."""

    def __init__(self, count: int, patience: float) -> None:
        self._free = anyio.Semaphore(count, fast_acquire=True)
        self._patience = patience

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        try:
            with anyio.fail_after(self._patience):
                await self._free.acquire()
        except TimeoutError:
            raise Unavailable("the service is too busy, or its database does not answer; try again shortly") from None
        try:
            yield
        finally:
            self._free.release()
