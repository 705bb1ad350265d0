"""A route states the right that it needs by the annotation of its `access` parameter."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from stridewatch_service.errors import Forbidden, Unauthenticated
from stridewatch_service.tokens.access import NO_TOKEN, Access, Right, authenticate, authorize
from stridewatch_service.tokens.models import Token
from stridewatch_service.web.dependencies import DatabaseDep, SessionDep


async def _secret(
    sent: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str | None:
    return sent.credentials if sent else None


Secret = Annotated[str | None, Depends(_secret)]


def _bearer(session: SessionDep, request: Request, secret: Secret) -> Token | None:
    return authenticate(session, request, secret)


Bearer = Annotated[Token | None, Depends(_bearer)]


async def _service_admin(token: Bearer) -> Token:
    if token is None:
        raise Unauthenticated(NO_TOKEN)
    if token.project_id is not None:
        raise Forbidden("this needs the service's admin token, not a project's")
    return token


def needs(right: Right) -> Callable[..., Access]:
    """Checks a right within the request's transaction."""

    def check(session: SessionDep, request: Request, secret: Secret, project: str) -> Access:
        return authorize(session, authenticate(session, request, secret), project, right)

    return check


def needs_briefly(right: Right) -> Callable[..., Awaitable[Access]]:
    """Checks a right and gives the connection back, for routes that go on to wait for an upload or an event."""

    async def check(database: DatabaseDep, request: Request, secret: Secret, project: str) -> Access:
        return await database.run(lambda session: needs(right)(session, request, secret, project))

    return check


ServiceAdmin = Annotated[Token, Depends(_service_admin)]
Reader = Annotated[Access, Depends(needs(Right.READ))]
Writer = Annotated[Access, Depends(needs(Right.WRITE))]
Admin = Annotated[Access, Depends(needs(Right.ADMINISTER))]
