"""Routes for a supervisor or a monitor, which take no token."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from sqlalchemy import text
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from stridewatch_service import metrics
from stridewatch_service.database.connection import Database
from stridewatch_service.errors import Unavailable
from stridewatch_service.jobs.background import backlogs
from stridewatch_service.web.dependencies import DatabaseDep
from stridewatch_service.web.problems import DOCUMENTED

T = TypeVar("T")

router = APIRouter(tags=["operations"])

_PATIENCE = 4
_ONE_THREAD = ThreadPoolExecutor(1, "probe")


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process is up. It says nothing of the database."""
    return {"status": "ok"}


@router.get("/readyz", responses={"503": DOCUMENTED["503"]})
async def readiness(database: DatabaseDep) -> dict[str, str]:
    """The database answers, and is not read-only."""
    read_only = await _probe(database, lambda session: session.scalar(text("SHOW transaction_read_only")))
    if read_only != "off":
        raise Unavailable("the database is read-only" if read_only else "the database does not answer")
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
async def read_metrics(database: DatabaseDep) -> Response:
    """This process's Prometheus metrics."""
    return Response(metrics.exposition(await _probe(database, backlogs)), media_type=CONTENT_TYPE_LATEST)


async def _probe(database: Database, ask: Callable[[Session], T]) -> T | None:
    """None where the database is away or hangs. Probes have a connection of their own, so load does not fail them."""

    def transact() -> T:
        with database.sessions() as session:
            return ask(session)

    try:
        return await asyncio.wait_for(asyncio.wrap_future(_ONE_THREAD.submit(transact)), _PATIENCE)
    except (TimeoutError, SQLAlchemyError):
        return None
