from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stridewatch_service.database.base import Base, Key, Now

BLOCK_SIZE = 250


class Stream(Base):
    """The runs that can be compared: one suite on one device model, with one timer, in one environment."""

    __tablename__ = "streams"
    __table_args__ = (UniqueConstraint("project_id", "digest"),)

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    digest: Mapped[bytes]
    suite: Mapped[str | None]
    device_kind: Mapped[str]
    device_model: Mapped[str]
    timer: Mapped[str]
    environment: Mapped[str]


class RunRow(Base):
    """What is searched and listed of a run. The run as posted is `header` with its blocks."""

    __tablename__ = "runs"
    __table_args__ = (
        UniqueConstraint("project_id", "uuid"),
        Index(None, "project_id", "id"),
        Index(None, "project_id", "sha", postgresql_ops={"sha": "text_pattern_ops"}),
        Index(None, "project_id", "branch", "id"),
        Index(None, "stream_id", "ordered_at"),
        Index(None, "stream_id", "base_sha", postgresql_where=text("base_sha IS NOT NULL")),
        Index("ix_runs_mainline", "stream_id", "ordered_at", "id", postgresql_where=text("mainline")),
    )

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    uuid: Mapped[UUID]
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    sha: Mapped[str]
    base_sha: Mapped[str | None]
    branch: Mapped[str | None]
    commit_time: Mapped[datetime]
    ordered_at: Mapped[datetime] = mapped_column(doc="The commit's time, moved so that it follows its ancestors'.")
    dirty: Mapped[bool]
    subject: Mapped[str | None]
    tags: Mapped[list[str]]
    pull_request: Mapped[int | None]
    mainline: Mapped[bool] = mapped_column(doc="A clean commit of the default branch. Only these runs are history.")
    card: Mapped[str | None]
    filters: Mapped[list[str]]
    layouts: Mapped[list[str]] = mapped_column(server_default="{}")
    narrowed: Mapped[dict[str, Any]] = mapped_column(server_default="{}")
    shard: Mapped[str | None] = mapped_column(doc="A shard is never history. The run that it is joined into may be.")
    reference: Mapped[str]
    source: Mapped[str]
    software: Mapped[dict[str, str]]
    result_count: Mapped[int]
    received_at: Mapped[Now]
    status: Mapped[str | None] = mapped_column(doc="The verdict's, or null while the run waits to be judged.")
    header: Mapped[bytes] = mapped_column(deferred=True, deferred_raiseload=True, doc="Packed JSON, less the results.")
    posted_digest: Mapped[bytes | None] = mapped_column(doc="Set when raw samples are thinned: the run as it was.")
    posted_by: Mapped[dict[str, Any] | None] = mapped_column(JSONB(none_as_null=True), doc="A `Poster`.")
    retraction: Mapped[dict[str, Any] | None] = mapped_column(
        JSONB(none_as_null=True), doc="A `Retraction`. Such a run is kept, and counts for nothing."
    )

    stream: Mapped[Stream] = relationship(lazy="joined", innerjoin=True)


class ResultBlock(Base):
    """Up to BLOCK_SIZE results as a packed JSON array, so that one result is read without the whole run."""

    __tablename__ = "result_blocks"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]
