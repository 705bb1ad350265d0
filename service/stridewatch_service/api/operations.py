"""Routes for a supervisor or a monitor, which take no token."""

import asyncio
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from psycopg.errors import DiskFull
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.orm import Session

from stridewatch_service import metrics
from stridewatch_service.database.connection import Database
from stridewatch_service.errors import Unavailable
from stridewatch_service.jobs.background import backlogs
from stridewatch_service.web.bodies import MIB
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
    """The database answers and can be written to, and there is room for an upload."""
    if (trouble := await _probe(database, _why_unwritable)) != "":
        raise Unavailable(trouble or "the database does not answer")
    return {"status": "ok"}


def _why_unwritable(session: Session) -> str:
    if session.scalar(text("SHOW transaction_read_only")) != "off":
        return "the database is read-only"
    try:
        # PostgreSQL cannot be asked for its free space. This makes it spill about 1 MB to its disk, and leaves nothing.
        session.execute(text("SET LOCAL work_mem = '64kB'"))
        session.execute(text("SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[1000]))"))
    except DBAPIError as error:
        if isinstance(error.orig, DiskFull):
            return "the database's disk is full"
        raise
    return "the disk of the temporary folder is full" if shutil.disk_usage(tempfile.gettempdir()).free < MIB else ""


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
