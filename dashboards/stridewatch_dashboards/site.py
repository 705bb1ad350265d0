"""Adding the pages to the service."""

from fastapi import FastAPI

from stridewatch_dashboards.pages import run, runs, signin, static
from stridewatch_dashboards.web.errors import install_error_pages

_PAGES = (static, signin, runs, run)


def install_pages(app: FastAPI) -> None:
    """Called last, after the API's routes and error handlers are in place."""
    for module in _PAGES:
        app.include_router(module.router, include_in_schema=False)
    install_error_pages(app)
