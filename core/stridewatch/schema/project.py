"""Projects and their tokens."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from stridewatch.schema.base import Label, Reply, Request

Role = Literal["read", "pull_request", "runner", "write", "admin"]
ProjectName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
WebUrl = Annotated[str, StringConstraints(pattern=r"^https?://[^\s\x00]+$", max_length=1_000)]


class NewProject(Request):
    name: ProjectName
    default_branch: Label = "main"
    public: bool = Field(False, description="Anyone may read a public project, with no token.")
    repository_url: WebUrl | None = Field(None, description="The repository's web page, for links to commits.")


class ProjectChange(Request):
    """Only the fields that are given change."""

    default_branch: Label | None = None
    public: bool | None = None
    repository_url: WebUrl | None = None


class ProjectInfo(Reply):
    name: str
    default_branch: str
    public: bool
    repository_url: str | None
    created_at: datetime


class NewToken(Request):
    name: Label
    role: Role


class TokenInfo(Reply):
    id: int
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


class IssuedToken(TokenInfo):
    token: str = Field(description="Shown this once. The service keeps only its hash.")
