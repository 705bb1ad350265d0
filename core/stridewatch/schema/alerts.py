"""Alerts: findings that people track across runs."""

from datetime import datetime
from typing import Literal, Self
from uuid import UUID

from pydantic import Field, model_validator

from stridewatch.schema.base import Reply, Request, Text
from stridewatch.schema.case import Case
from stridewatch.schema.series import StreamInfo
from stridewatch.schema.verdict import Kind

State = Literal["open", "acknowledged", "accepted", "false_alarm", "fixed"]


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
    run_id: UUID = Field(description="The first run that showed it.")
    created_at: datetime


class AlertCase(Reply):
    series_id: int
    case: Case
    kind: Kind
    message: str
    ratio: float | None
    fixed: bool


class AlertEvent(Reply):
    time: datetime
    actor: str
    state: State | None = Field(description="The state that it moved to, if it moved.")
    note: str | None


class AlertDetail(AlertInfo):
    cases: list[AlertCase]
    events: list[AlertEvent]


class Triage(Request):
    """A change of state, a note, or both."""

    state: State | None = None
    note: Text | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.state is None and not self.note:
            raise ValueError("give a `state`, a `note` or both")
        return self
