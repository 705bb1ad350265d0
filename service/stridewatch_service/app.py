"""The application, put together from the API, the pages and the background work."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio.to_thread import run_sync
from fastapi import FastAPI

from stridewatch.schema.fleet import Heartbeat, Outcome
from stridewatch.schema.run import PostedRun
from stridewatch_dashboards.site import install_pages
from stridewatch_service.api import PREFIX, ROUTERS, operations
from stridewatch_service.database.connection import Database
from stridewatch_service.database.signals import Signals
from stridewatch_service.fleet.dispatch import Dispatcher
from stridewatch_service.pipeline.tasks import background_work
from stridewatch_service.tokens.throttle import SignInThrottle
from stridewatch_service.web.bodies import BodyLimits
from stridewatch_service.web.openapi import complete_openapi
from stridewatch_service.web.problems import DOCUMENTED
from stridewatch_service.web.requests import RequestLog


def create_app(database: Database, *, jobs: bool = True) -> FastAPI:
    """The service on a database that is already migrated. Without `jobs` it does no background work."""
    signals = Signals(database.engine)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        background = background_work(database, signals)
        signals.start()
        if jobs:
            background.start()
        try:
            yield
        finally:
            await run_sync(background.stop)

    # FastAPI's own /docs loads its scripts from another site. The pages include one that does not.
    app = FastAPI(title="Stridewatch", version="1", lifespan=lifespan, docs_url=None, redoc_url=None)
    app.state.database, app.state.signals, app.state.throttle = database, signals, SignInThrottle()
    app.state.dispatcher = Dispatcher(database, signals)
    app.add_middleware(BodyLimits)
    app.add_middleware(RequestLog, api_prefix=PREFIX)
    for router in ROUTERS:
        app.include_router(router, prefix=PREFIX, responses=DOCUMENTED)
    app.include_router(operations.router)
    install_pages(app)
    complete_openapi(app, PostedRun, Heartbeat, Outcome)
    return app
