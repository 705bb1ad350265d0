"""Who is asking, and whether they may."""

from dataclasses import dataclass
from enum import Enum

from fastapi import Request
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from stridewatch.schema.listing import Poster
from stridewatch_service.errors import Forbidden, NotFound, Unauthenticated
from stridewatch_service.projects.models import Project
from stridewatch_service.tokens.actions import digest_of
from stridewatch_service.tokens.models import Token
from stridewatch_service.tokens.throttle import SignInThrottle

NO_TOKEN = "this needs a token: send `Authorization: Bearer TOKEN`, or set STRIDEWATCH_TOKEN"

_TOKEN = select(Token).where(Token.digest == bindparam("digest"), Token.revoked_at.is_(None))
_PROJECT = select(Project).where(Project.name == bindparam("name"))


class Right(Enum):
    """Each right, with the roles that have it."""

    READ = ("read", "pull_request", "runner", "write", "admin")
    POST_RUNS = ("pull_request", "runner", "write", "admin")
    WRITE_HISTORY = ("runner", "write", "admin")
    LEASE = ("runner", "admin")
    WRITE = ("write", "admin")
    ADMINISTER = ("admin",)


@dataclass(frozen=True)
class Access:
    """A project, and the token that counts there. It is None for a visitor to a public project."""

    project: Project
    token: Token | None

    @property
    def actor(self) -> str:
        return self.token.name if self.token else "anonymous"

    @property
    def poster(self) -> Poster | None:
        return Poster.model_validate(vars(self.token) | {"token_id": self.token.id}) if self.token else None

    def may(self, right: Right) -> bool:
        return self.token.role in right.value if self.token else right is Right.READ and self.project.public


def authenticate(session: Session, request: Request, secret: str | None) -> Token | None:
    """The token with this secret, or None where none was sent. A wrong one is refused, never taken for none."""
    if secret is None:
        return None
    throttle: SignInThrottle = request.app.state.throttle
    address, digest = request.client.host if request.client else "", digest_of(secret)
    throttle.admit(address, digest)
    token = session.scalar(_TOKEN, {"digest": digest})
    throttle.record(address, digest, worked=token is not None)
    if token is None:
        raise Unauthenticated("the token is unknown or revoked")
    request.state.token_id = token.id  # for the request's line in the log
    return token


def authorize(session: Session, token: Token | None, name: str, right: Right) -> Access:
    """A private project looks the same to outsiders as one that does not exist."""
    project = session.scalar(_PROJECT, {"name": name})
    access = project and Access(project, token if token and token.project_id in (None, project.id) else None)
    if access and access.may(right):
        return access
    if token is None:
        raise Unauthenticated(NO_TOKEN)
    if not access or not access.may(Right.READ):
        raise NotFound(f"this token reaches no project named {name[:100]}; `stridewatch project create` makes one")
    raise Forbidden(f"this needs a token of project {name} with the role {' or '.join(right.value)}")
