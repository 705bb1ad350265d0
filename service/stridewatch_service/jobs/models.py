from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from stridewatch_service.database.base import Base, Key, Now


class Job(Base):
    """A piece of work. Background work is done under the row's lock and then deleted; runners hold a lease."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("ix_jobs_queued", "kind", "id", postgresql_where=text("state = 'queued'")),
        Index("ix_jobs_lane", "lane", "id", postgresql_where=text("state = 'queued' AND lane IS NOT NULL")),
    )

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    kind: Mapped[str]
    payload: Mapped[dict[str, Any]]
    state: Mapped[str] = mapped_column(server_default="queued")
    lane: Mapped[str | None] = mapped_column(doc="Background jobs of one lane are done in order, one at a time.")
    attempts: Mapped[int] = mapped_column(server_default="0")
    not_before: Mapped[Now]
    lease_token: Mapped[UUID | None]
    lease_until: Mapped[datetime | None]
    error: Mapped[str | None]
    created_at: Mapped[Now]
