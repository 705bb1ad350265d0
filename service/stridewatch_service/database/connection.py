"""The connection pool, and one transaction at a time from it."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import anyio
import psycopg.errors
from anyio.to_thread import run_sync
from sqlalchemy import URL, create_engine, exc, make_url
from sqlalchemy.orm import Session, sessionmaker

from stridewatch.errors import InputError
from stridewatch_service.database.turns import Turns

T = TypeVar("T")

_OUTAGES = (psycopg.OperationalError, psycopg.InterfaceError, psycopg.errors.ReadOnlySqlTransaction, exc.TimeoutError)
_REQUEST_CONNECTIONS = 5  # more would be no quicker in one interpreter, and would leave judging less of it
_KEPT_CONNECTIONS = 12
CONNECT_OPTIONS: dict[str, Any] = {
    "application_name": "stridewatch",
    "client_encoding": "utf8",
    "connect_timeout": 5,
    # A server that vanishes from the network is given up in about 20 s, not in the kernel's own 15 minutes.
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
    # A prepared plan cannot use an index for a prefix of a sha, and outlives the small table that it was made for.
    "prepare_threshold": None,
}


def parse_url(text: str) -> URL:
    """A PostgreSQL URL in any usual spelling, for psycopg 3."""
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise InputError("the database URL is not of the form postgresql://USER:PASSWORD@HOST/DATABASE") from None
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError(f"the database must be PostgreSQL, not {url.get_backend_name()}")
    return url.set(drivername="postgresql+psycopg")


class Database:
    def __init__(self, url: URL) -> None:
        self.engine = create_engine(
            url,
            pool_size=_KEPT_CONNECTIONS,
            max_overflow=-1,  # requests take turns, and each background thread has at most one
            pool_pre_ping=True,
            pool_use_lifo=True,
            hide_parameters=True,
            connect_args={name: value for name, value in CONNECT_OPTIONS.items() if name not in url.query},
        )
        self.sessions = sessionmaker(self.engine, expire_on_commit=False)
        # Requests queue here, on the event loop. Were they to queue at the pool, they would take up the very
        # threads that the holders of connections need to finish.
        self._turns = Turns(_REQUEST_CONNECTIONS, patience=30)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        """A session that commits on leaving. Use it from a thread, as FastAPI does for a plain `def`."""
        async with self._turns.take():
            session = self.sessions()
            try:
                yield session
                await run_sync(session.commit)
            finally:
                with anyio.CancelScope(shield=True):
                    await run_sync(session.close)

    async def run(self, work: Callable[[Session], T]) -> T:
        """Do some work in a transaction of its own, for routes that must hold no connection while they wait."""

        def transact() -> T:
            with self.sessions.begin() as session:
                return work(session)

        async with self._turns.take():
            return await run_sync(transact)


def is_outage(error: BaseException) -> bool:
    """Whether the database is away, full or read-only, so that the same work may succeed later."""
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    # Class 54, a limit of PostgreSQL's own, would be met again at every try.
    return isinstance(cause, _OUTAGES) and not str(getattr(cause, "sqlstate", "")).startswith("54")
