"""The refusals that a request can meet. Each becomes a problem document with its status."""

from collections.abc import Mapping
from http import HTTPStatus

from stridewatch.errors import StridewatchError


class Problem(StridewatchError):
    status = HTTPStatus.BAD_REQUEST
    headers: Mapping[str, str] = {}


class Unauthenticated(Problem):
    status = HTTPStatus.UNAUTHORIZED
    headers: Mapping[str, str] = {"WWW-Authenticate": "Bearer"}


class Forbidden(Problem):
    status = HTTPStatus.FORBIDDEN


class NotFound(Problem):
    status = HTTPStatus.NOT_FOUND


class Conflict(Problem):
    status = HTTPStatus.CONFLICT


class TooLarge(Problem):
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE


class Invalid(Problem):
    status = HTTPStatus.UNPROCESSABLE_ENTITY


class TooManyAttempts(Problem):
    status = HTTPStatus.TOO_MANY_REQUESTS
    headers: Mapping[str, str] = {"Retry-After": "60"}


class Unavailable(Problem):
    status = HTTPStatus.SERVICE_UNAVAILABLE
    headers: Mapping[str, str] = {"Retry-After": "2"}
