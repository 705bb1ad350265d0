from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stridewatch_service.database.base import Base, Key, Now
from stridewatch_service.runs.models import RunRow

ACTIVE = ("open", "acknowledged")


class Alert(Base):
    __tablename__ = "alerts"
    __table_args__ = (Index(None, "project_id", "state", "id"), Index(None, "stream_id", "state"))

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    kind: Mapped[str]
    state: Mapped[str]
    title: Mapped[str]
    message: Mapped[str]
    ratio: Mapped[float | None]
    case_count: Mapped[int]
    good_sha: Mapped[str | None]
    bad_sha: Mapped[str]
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True, doc="The first run that showed it.")
    from_history: Mapped[bool] = mapped_column(doc="Raised by a change point, not by that run's verdict.")
    created_at: Mapped[Now]

    run: Mapped[RunRow] = relationship(lazy="joined", innerjoin=True)


class AlertCaseRow(Base):
    __tablename__ = "alert_cases"

    alert_id: Mapped[int] = mapped_column(ForeignKey("alerts.id", ondelete="CASCADE"), primary_key=True)
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True, index=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    message: Mapped[str]
    ratio: Mapped[float | None]
    before: Mapped[float | None] = mapped_column(doc="A regression's old level.")
    after: Mapped[float | None]
    clear_runs: Mapped[int] = mapped_column(default=0, doc="How many runs in a row have not shown it.")
    fixed: Mapped[bool] = mapped_column(default=False)


class AlertEventRow(Base):
    """The audit trail. Rows are only ever added."""

    __tablename__ = "alert_events"

    id: Mapped[Key]
    alert_id: Mapped[int] = mapped_column(ForeignKey("alerts.id", ondelete="CASCADE"), index=True)
    time: Mapped[Now]
    actor: Mapped[str]
    state: Mapped[str | None]
    note: Mapped[str | None]
