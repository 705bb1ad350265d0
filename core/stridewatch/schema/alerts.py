"""Alerts: findings that people track across runs."""

from datetime import datetime
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import Field, model_validator

from stridewatch.schema.base import Reply, Request, Text
from stridewatch.schema.case import Case
from stridewatch.schema.series import StreamInfo
from stridewatch.schema.verdict import Kind

Decision = Literal["open", "acknowledged", "accepted", "false_alarm", "fixed"]
State = Literal[Decision, "muted"]


class AlertInfo(Reply):
    id: int
    kind: Kind
    state: State
    title: str = Field(description="What its cases share.")
    message: str = Field(description="Its worst finding.")
    ratio: float | None = Field(description="The worst case's ratio. Above 1 is worse.")
    case_count: int
    stream: StreamInfo
    good_sha: str | None = Field(description="The last commit known to be free of it.")
    bad_sha: str = Field(description="The first commit known to have it.")
    bad_time: datetime | None = Field(None, description="That commit's date, where it is known.")
    run_id: UUID = Field(description="The first run that showed it.")
    created_at: datetime


class AlertCase(Reply):
    series_id: int
    case: Case
    kind: Kind
    metric: str | None = Field(None, description="What it is about, if not the median of the samples.")
    message: str
    ratio: float | None
    fixed: bool


class AlertEvent(Reply):
    time: datetime
    actor: str
    state: State | None = Field(description="The state that it moved to, if it moved.")
    note: str | None


class AlertDetail(AlertInfo):
    cases: list[AlertCase] = Field(description="Worst first.")
    events: list[AlertEvent]


class Triage(Request):
    """A change of state, a note, or both."""

    state: Decision | None = None
    note: Text | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.state is None and not self.note:
            raise ValueError("give a `state`, a `note` or both")
        return self


class TriageMany(Triage):
    alerts: list[Annotated[int, Field(ge=1, lt=2**31)]] = Field(
        min_length=1, max_length=1_000, description="Their ids."
    )
