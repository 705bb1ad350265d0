"""The application, put together from its domains and the pages."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio.to_thread import run_sync
from fastapi import FastAPI

from stridewatch_dashboards.site import install_pages
from stridewatch_service.database.connection import Database
from stridewatch_service.database.signals import Signals
from stridewatch_service.domains import DOMAINS
from stridewatch_service.jobs.background import Background
from stridewatch_service.operations import routes as operations
from stridewatch_service.operations.requests import RequestLog
from stridewatch_service.tokens.throttle import SignInThrottle
from stridewatch_service.web.bodies import BodyLimits
from stridewatch_service.web.openapi import complete_openapi
from stridewatch_service.web.problems import DOCUMENTED, install_problem_handlers

API = "/api/v1"


def create_app(database: Database, *, jobs: bool = True) -> FastAPI:
    """The service on a database that is already migrated. Without `jobs` it does no background work."""
    signals = Signals(database.engine)
    tasks = {kind: task for domain in DOMAINS for kind, task in domain.tasks.items()}
    chores = {name: chore for domain in DOMAINS for name, chore in domain.chores.items()}

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        background = Background(database, signals, tasks, chores)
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
    app.add_middleware(BodyLimits)
    app.add_middleware(RequestLog, api_prefix=API)
    install_problem_handlers(app)
    for domain in DOMAINS:
        for router in domain.routers:
            app.include_router(router, prefix=API, responses=DOCUMENTED)
    app.include_router(operations.router)
    install_pages(app)
    complete_openapi(app)
    return app
