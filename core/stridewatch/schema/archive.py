"""A project export: JSON Lines, a record a line, from a `project` record to an `end` record.

Nothing in it refers to a database's own keys, so exporting a restored project gives the same lines.
"""

from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import Field, RootModel, model_validator

from stridewatch.schema.alerts import Decision, State
from stridewatch.schema.base import Label, Moment, Number, Request, Sha, Text
from stridewatch.schema.case import Case
from stridewatch.schema.fleet import NewTrigger
from stridewatch.schema.listing import Poster, Retraction
from stridewatch.schema.project import NewProject
from stridewatch.schema.rules import Rule
from stridewatch.schema.run import PostedRun
from stridewatch.schema.verdict import Kind, Verdict

FORMAT = "stridewatch-project"
VERSION = 1

_Prose = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class ProjectRecord(Request):
    record: Literal["project"]
    format: Literal["stridewatch-project"]
    version: Literal[1]
    settings: NewProject


class RuleRecord(Request):
    record: Literal["rule"]
    rule: Rule
    created_by: Label
    created_at: Moment


class TriggerRecord(Request):
    record: Literal["trigger"]
    trigger: NewTrigger
    next_at: Moment | None
    created_by: Label

    @model_validator(mode="after")
    def _due_if_scheduled(self) -> Self:
        if (self.next_at is None) != (self.trigger.every is None):
            raise ValueError("next_at: a schedule has one, and nothing else does")
        return self


class SeriesKey(Request):
    """A series, within the stream of the run that it is named beside."""

    case: Case
    unit: Text
    timer: Label


class ArchivedChange(Request):
    series: SeriesKey
    good_sha: Sha
    kind: Literal["step", "creep"]
    before: float = Field(allow_inf_nan=False)
    after: float = Field(allow_inf_nan=False)
    ratio: Number
    software_change: _Prose | None


class RunRecord(Request):
    record: Literal["run"]
    run: PostedRun
    received_at: Moment
    mainline: bool
    posted_digest: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")] | None
    estimates: list[tuple[Number | None, Number | None]] | None = Field(
        description="For a thinned run, each result's level and error, which its samples no longer give."
    )
    verdict: Verdict | None = Field(description="Null where it was not settled. The run is then judged again.")
    changes: list[ArchivedChange]
    posted_by: Poster | None = None
    retraction: Retraction | None = None

    @model_validator(mode="after")
    def _an_estimate_a_result(self) -> Self:
        if self.estimates is not None and len(self.estimates) != len(self.run.results):
            raise ValueError("estimates: there must be one for each result")
        return self


class ArchivedCase(Request):
    series: SeriesKey
    kind: Kind
    message: _Prose
    ratio: Number | None
    before: float | None = Field(allow_inf_nan=False)
    after: float | None = Field(allow_inf_nan=False)
    clear_runs: Annotated[int, Field(ge=0, lt=2**30)] = Field(description="Not read: the runs say it.")
    fixed: bool
    metric: Text = ""
    faults: list[Label] = Field(default_factory=list, max_length=20)
    from_history: bool | None = None


class ArchivedEvent(Request):
    time: Moment
    actor: Label
    state: State | None
    note: _Prose | None


class AlertRecord(Request):
    record: Literal["alert"]
    run_id: UUID
    kind: Kind
    state: State
    title: _Prose
    message: _Prose
    ratio: Number | None
    good_sha: Sha | None
    bad_sha: Sha
    from_history: bool
    created_at: Moment
    cases: list[ArchivedCase] = Field(min_length=1)
    events: list[ArchivedEvent]
    now_with: UUID | None = Field(None, description="A run of the suite that it has followed to a new name.")
    decision: Decision | None = None
    bisected: bool | None = None
    bisected_time: Moment | None = None


class EndRecord(Request):
    """Its absence shows that a file was cut short."""

    record: Literal["end"]


AnyRecord = ProjectRecord | RuleRecord | TriggerRecord | RunRecord | AlertRecord | EndRecord


class Record(RootModel[Annotated[AnyRecord, Field(discriminator="record")]]):
    """One line of an export."""
