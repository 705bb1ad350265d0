from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import BigInteger, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from stridewatch_service.database.base import Base, Key, Now


class RunnerRow(Base):
    """One card, for the life of one daemon."""

    __tablename__ = "runners"
    __table_args__ = (UniqueConstraint("project_id", "uuid"),)

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    uuid: Mapped[UUID]
    card: Mapped[dict[str, Any]]
    state: Mapped[str]
    seen_at: Mapped[Now]


class LogChunk(Base):
    __tablename__ = "job_logs"
    __table_args__ = (UniqueConstraint("job_id", "attempt", "number"),)

    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    attempt: Mapped[int]
    number: Mapped[int | None] = mapped_column(doc="The runner's count. Null for what is written only once anyway.")
    size: Mapped[int]
    text: Mapped[str]


class TriggerRow(Base):
    __tablename__ = "triggers"

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), index=True)
    trigger: Mapped[dict[str, Any]]
    next_at: Mapped[datetime | None] = mapped_column(index=True, doc="Null unless it is a schedule.")
    created_by: Mapped[str]


class GithubSecret(Base):
    """Kept in the clear, since checking a signature takes the secret itself."""

    __tablename__ = "github_secrets"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    secret: Mapped[str]
