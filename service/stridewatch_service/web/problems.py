"""Every error as an RFC 9457 problem document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import psycopg
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy import exc
from starlette.exceptions import HTTPException

from stridewatch.errors import InputError, field_path
from stridewatch_service.database.connection import is_outage
from stridewatch_service.errors import Problem

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}}}
    for status, description in (("4XX", "The request was refused."), ("503", "The database is away or full."))
}


def problem_response(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    detail = detail.encode(errors="replace").decode()
    document = ProblemDocument(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(document.model_dump(), status, headers, MEDIA_TYPE)


def explain(error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    """The status, detail and headers that answer an error."""
    if isinstance(error, Problem):
        return error.status, str(error), error.headers
    if isinstance(error, InputError):
        return HTTPStatus.UNPROCESSABLE_ENTITY, str(error), None
    if isinstance(error, HTTPException):
        return error.status_code, str(error.detail), error.headers
    if isinstance(error, RequestValidationError):
        fields = [f"{field_path(tuple(e['loc'][1:] or e['loc']))}: {e['msg']}" for e in error.errors()[:3]]
        return HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(fields), None
    if is_outage(error):
        log.warning("the database is unavailable: %s", str(error).splitlines()[0])
        return HTTPStatus.SERVICE_UNAVAILABLE, "the database is away or full; try again shortly", {"Retry-After": "2"}
    log.error("a request failed", exc_info=error)
    return HTTPStatus.INTERNAL_SERVER_ERROR, "the service met an error of its own; its log has the details", None


EXPLAINED = (Problem, InputError, HTTPException, RequestValidationError, exc.SQLAlchemyError, psycopg.Error, Exception)
