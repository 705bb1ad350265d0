"""A run as lists show it, with no results."""

from datetime import datetime
from uuid import UUID

from pydantic import Field

from stridewatch.schema.base import Label, Moment, Reply, Request, Text
from stridewatch.schema.project import Role
from stridewatch.schema.run import Source
from stridewatch.schema.verdict import VerdictStatus


class CommitInfo(Reply):
    sha: str
    branch: str | None
    time: datetime
    dirty: bool
    subject: str | None
    pull_request: int | None


class DeviceInfo(Reply):
    kind: str
    model: str
    uuid: str | None


class Poster(Reply):
    """The token that posted a run."""

    name: Label
    role: Role
    token_id: int | None = Field(None, description="Null in an export, which holds no tokens.")


class Retract(Request):
    reason: Text | None = None


class Retraction(Reply):
    time: Moment
    actor: Label
    reason: Text | None = None


class RunInfo(Reply):
    id: UUID
    commit: CommitInfo
    device: DeviceInfo
    timer: str
    environment: str
    suite: str | None
    filters: list[str]
    layouts: list[str] = Field(default_factory=list)
    narrowed: dict[str, list[str]] = Field(default_factory=dict)
    shard: str | None = None
    source: Source
    received_at: datetime
    result_count: int
    status: VerdictStatus | None = Field(description="The verdict, or null until it is ready.")
    posted_by: Poster | None = Field(None, description="Null for a run that 0.1.0 stored.")
    retraction: Retraction | None = None
