"""History is kept a row a run, as arrays, not a row a result.

Judging reads sixty rows, one series' history is a slice of each row, and nothing is indexed by the result.
"""

from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from stridewatch_service.database.base import Base, Key


class Series(Base):
    __tablename__ = "series"
    __table_args__ = (UniqueConstraint("stream_id", "digest"), Index(None, "stream_id", "case_id"))

    id: Mapped[Key]
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    digest: Mapped[bytes] = mapped_column(doc="Of the case, the canonical unit and the timer.")
    case_id: Mapped[str]
    op: Mapped[str]
    impl: Mapped[str]
    params: Mapped[dict[str, Any]] = mapped_column(JSON, doc="Not JSONB, which would respell numbers.")
    unit: Mapped[str]
    better: Mapped[str]
    timer: Mapped[str]


class Roster(Base):
    """The series of a run's results, in order. Runs of an unchanged suite share one."""

    __tablename__ = "rosters"
    __table_args__ = (UniqueConstraint("stream_id", "digest"),)

    id: Mapped[Key]
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    digest: Mapped[bytes]
    series_ids: Mapped[bytes] = mapped_column(doc="Little-endian int32.")
    signs: Mapped[bytes] = mapped_column(doc="An int8 each: 1 where lower is better, -1 where higher is, or else 0.")


class Summary(Base):
    """A run's results as arrays, in its roster's order."""

    __tablename__ = "summaries"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    roster_id: Mapped[int] = mapped_column(ForeignKey("rosters.id"))
    points: Mapped[bytes] = mapped_column(doc="analysis.points.POINT. Uncompressed, so that a slice is read alone.")
    of_copy: Mapped[bytes] = mapped_column(doc="Little-endian float32: a copy's time over the result's, or NaN.")
    examined: Mapped[bool] = mapped_column(server_default="false", doc="Searched for change points.")

    __table_args__ = (Index("ix_summaries_unexamined", "run_id", postgresql_where=text("NOT examined")),)


class Change(Base):
    """A change point of one series."""

    __tablename__ = "changes"

    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True, index=True)
    good_sha: Mapped[str]
    kind: Mapped[str]
    before: Mapped[float]
    after: Mapped[float]
    ratio: Mapped[float]
    software_change: Mapped[str | None]
