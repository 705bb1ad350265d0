"""Adding the pages to the service."""

from fastapi import FastAPI


def install_pages(app: FastAPI) -> None:
    """Called last, after the API's routes and error handlers are in place."""
