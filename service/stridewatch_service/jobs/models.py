from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey, Index, select, text
from sqlalchemy.orm import Mapped, column_property, mapped_column

from stridewatch_service.database.base import Base, Key, Now
from stridewatch_service.runs.models import RunRow

UNFINISHED = ("held", "queued", "running")
IS_UNFINISHED = text("state IN ('held', 'queued', 'running') AND needs IS NOT NULL")


class Job(Base):
    """A piece of work. Background work is done under the row's lock and then deleted; runners hold a lease."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("ix_jobs_queued", "kind", "id", postgresql_where=text("state = 'queued'")),
        Index("ix_jobs_lane", "lane", "id", postgresql_where=text("state = 'queued' AND lane IS NOT NULL")),
        Index("ix_jobs_fleet", "project_id", "id", postgresql_where=text("needs IS NOT NULL")),
        Index("ix_jobs_unfinished", "project_id", "digest", unique=True, postgresql_where=IS_UNFINISHED),
        Index("ix_jobs_running", "runner_id", postgresql_where=text("state = 'running'")),
        Index("ix_jobs_digest", "digest", postgresql_where=text("digest IS NOT NULL")),
        Index("ix_jobs_run_id", "run_id", postgresql_where=text("run_id IS NOT NULL")),
        Index("ix_jobs_alert_id", "alert_id", postgresql_where=text("alert_id IS NOT NULL")),
    )

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    kind: Mapped[str]
    payload: Mapped[dict[str, Any]]
    state: Mapped[str] = mapped_column(server_default="queued")
    lane: Mapped[str | None] = mapped_column(doc="Background jobs of one lane are done in order, one at a time.")
    attempts: Mapped[int] = mapped_column(server_default="0")
    faults: Mapped[int] = mapped_column(
        server_default="0", doc="Attempts that a machine's fault ended, or starts of the service that it outlasted."
    )
    not_before: Mapped[Now]
    lease_token: Mapped[UUID | None]
    lease_until: Mapped[datetime | None]
    error: Mapped[str | None]
    created_at: Mapped[Now]

    # The rest is for runners' jobs.
    needs: Mapped[dict[str, Any] | None] = mapped_column(doc="What it asks of a runner. Null for background work.")
    digest: Mapped[bytes | None] = mapped_column(doc="The same for jobs that would do the same.")
    priority: Mapped[int] = mapped_column(server_default="0")
    lease_seconds: Mapped[float | None]
    runner_id: Mapped[UUID | None]
    card: Mapped[dict[str, Any] | None] = mapped_column(doc="The runner of its last attempt.")
    result: Mapped[dict[str, Any] | None]
    run_id: Mapped[int | None] = mapped_column(ForeignKey(RunRow.id, ondelete="SET NULL"))
    alert_id: Mapped[int | None] = mapped_column(ForeignKey("alerts.id", ondelete="SET NULL"))
    created_by: Mapped[str | None]
    approved_by: Mapped[str | None]
    expires_at: Mapped[datetime | None] = mapped_column(doc="When it fails, if no runner that fits is online then.")
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    run_uuid: Mapped[UUID | None] = column_property(
        select(RunRow.uuid).where(RunRow.id == run_id).correlate_except(RunRow).scalar_subquery(), deferred=True
    )
