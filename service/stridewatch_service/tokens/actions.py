import base64
import hashlib
import secrets

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.schema.project import IssuedToken, NewToken, TokenInfo
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.errors import Conflict
from stridewatch_service.projects.models import Project
from stridewatch_service.projects.queries import get_in_project
from stridewatch_service.tokens.models import Token


def digest_of(secret: str) -> bytes:
    """A fast hash is enough: an issued token is 256 random bits, so there is nothing to guess."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def new_secret(seed: bytes | None = None) -> str:
    return f"sw_{base64.urlsafe_b64encode(seed or secrets.token_bytes(32)).decode().rstrip('=')}"


def issue_token(session: Session, project: Project, new: NewToken, seed: bytes | None = None) -> IssuedToken:
    """A `seed` that was given before gives the same token again."""
    secret = new_secret(seed)
    token = session.scalar(select(Token).where(Token.digest == digest_of(secret)))
    if token is None:
        token = Token(project_id=project.id, name=new.name, role=new.role, digest=digest_of(secret))
        session.add(token)
        session.flush()
    elif token.revoked_at or token.project_id != project.id:
        raise Conflict("this form has been used already; send it again for a new token")
    return IssuedToken(**TokenInfo.model_validate(token).model_dump(), token=secret)


def revoke_token(session: Session, project: Project, token_id: int) -> None:
    token = get_in_project(session, project, Token, "token", token_id)
    token.revoked_at = token.revoked_at or func.now()


def ensure_admin_token(session: Session, given: str | None) -> str | None:
    """Make `given` the admin token, in place of any other. With none given or stored, make one and return it."""
    hold(session, Lock.START_UP)
    current = (Token.project_id.is_(None), Token.revoked_at.is_(None))
    if given is None and session.scalar(select(Token.id).where(*current)):
        return None
    secret = given or new_secret()
    session.execute(update(Token).where(*current).values(revoked_at=func.now()))
    admin = {"project_id": None, "name": "admin", "role": "admin", "revoked_at": None}
    session.execute(
        insert(Token)
        .values(**admin, digest=digest_of(secret))
        .on_conflict_do_update(index_elements=["digest"], set_=admin)
    )
    return None if given else secret
