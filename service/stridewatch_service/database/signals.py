"""Wake-ups between service processes, by LISTEN and NOTIFY.

A signal is only a hint to look again: whoever waits also looks every few seconds, so a lost one costs time alone.
"""

import asyncio
import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

import psycopg
from sqlalchemy import Engine
from sqlalchemy.orm import Session

from stridewatch_service.database.bulk import fetch_binary
from stridewatch_service.database.connection import CONNECT_OPTIONS

T = TypeVar("T")

_CHANNEL = "stridewatch"
_LOOK_EVERY = 5.0


def signal(session: Session, topic: str) -> None:
    """Wake those who wait on a topic, once this transaction commits."""
    fetch_binary(session, "SELECT pg_notify(%s, %s)", _CHANNEL, topic)


class Signals:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._callbacks: defaultdict[str, set[Callable[[], object]]] = defaultdict(set)
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="signals", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """End the listening, and every wait."""
        self._stopping.set()
        self._wake(None)

    @contextlib.contextmanager
    def subscribed(self, topic: str, callback: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._callbacks[topic].add(callback)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks[topic].discard(callback)
                if not self._callbacks[topic]:
                    del self._callbacks[topic]

    async def wait_for(self, topic: str, look: Callable[[], Awaitable[T | None]], seconds: float) -> T | None:
        """Call `look` now and at each signal, until it finds something or the time is up."""
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        deadline = time.monotonic() + seconds
        with self.subscribed(topic, lambda: loop.call_soon_threadsafe(woken.set)):
            while True:
                woken.clear()
                found, left = await look(), deadline - time.monotonic()
                if found is not None or left <= 0 or self._stopping.is_set():
                    return found
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), min(left, _LOOK_EVERY))

    def _listen(self) -> None:
        arguments, options = self._engine.dialect.create_connect_args(self._engine.url)
        while not self._stopping.is_set():
            try:
                with psycopg.connect(*arguments, **CONNECT_OPTIONS | dict(options), autocommit=True) as connection:
                    connection.execute(f"LISTEN {_CHANNEL}")
                    self._wake(None)
                    while not self._stopping.is_set():
                        for notice in connection.notifies(timeout=1):
                            self._wake(notice.payload)
            except psycopg.Error:
                self._stopping.wait(1)

    def _wake(self, topic: str | None) -> None:
        with self._lock:
            groups = self._callbacks.values() if topic is None else [self._callbacks.get(topic, set())]
            for callbacks in groups:
                for callback in callbacks:
                    callback()
