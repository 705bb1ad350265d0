from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stridewatch_service.database.base import Base, Key, Now
from stridewatch_service.runs.models import RunRow, Stream

ACTIVE = ("open", "acknowledged")


class Alert(Base):
    __tablename__ = "alerts"
    __table_args__ = (Index(None, "project_id", "state", "id"), Index(None, "stream_id", "state"))

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    kind: Mapped[str]
    state: Mapped[str] = mapped_column(doc="Worked out from the runs, the rules and `decision`.")
    decision: Mapped[str | None] = mapped_column(doc="The state that a person or a confirmation last gave it.")
    decided_after: Mapped[int | None] = mapped_column(
        ForeignKey("runs.id"), doc="The last run to arrive by then, where it holds only until a later one speaks."
    )
    title: Mapped[str]
    message: Mapped[str]
    ratio: Mapped[float | None]
    case_count: Mapped[int]
    good_sha: Mapped[str | None]
    bad_sha: Mapped[str]
    bisected: Mapped[bool] = mapped_column(server_default="false", doc="A bisection gave the range, and not the runs.")
    bisected_time: Mapped[datetime | None] = mapped_column(doc="The date of the commit that it found.")
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True, doc="The first run that showed it.")
    from_history: Mapped[bool] = mapped_column(doc="Raised by a change point, not by that run's verdict.")
    created_at: Mapped[Now]

    run: Mapped[RunRow] = relationship(lazy="joined", innerjoin=True, foreign_keys=[run_id])
    stream: Mapped[Stream] = relationship(lazy="joined", innerjoin=True, doc="The run's, until the suite is renamed.")

    @property
    def bad_time(self) -> datetime | None:
        return self.run.commit_time if self.bad_sha == self.run.sha else self.bisected_time


class AlertCaseRow(Base):
    __tablename__ = "alert_cases"

    alert_id: Mapped[int] = mapped_column(ForeignKey("alerts.id", ondelete="CASCADE"), primary_key=True)
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True, index=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    metric: Mapped[str] = mapped_column(primary_key=True, server_default="", doc="Empty for the median.")
    message: Mapped[str]
    ratio: Mapped[float | None]
    before: Mapped[float | None] = mapped_column(doc="A regression's old level.")
    after: Mapped[float | None]
    faults: Mapped[list[str]] = mapped_column(server_default="{}", doc="Those that no earlier alert is about.")
    from_history: Mapped[bool] = mapped_column(server_default="false", doc="A change point showed it, and no verdict.")
    fixed: Mapped[bool]
    ended_in: Mapped[int | None] = mapped_column(doc="The run that showed it to be over. Only history is named.")


class AlertEventRow(Base):
    """The audit trail. Rows are only ever added."""

    __tablename__ = "alert_events"

    id: Mapped[Key]
    alert_id: Mapped[int] = mapped_column(ForeignKey("alerts.id", ondelete="CASCADE"), index=True)
    time: Mapped[Now]
    actor: Mapped[str]
    state: Mapped[str | None]
    note: Mapped[str | None]
