"""Thresholds and mutes, by case pattern."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from stridewatch.schema.base import Moment, Reply, Request, Text
from stridewatch.schema.case import PatternText
from stridewatch.schema.run import Fault
from stridewatch.schema.verdict import Kind


class Rule(Request):
    """Mutes, or sets the threshold of, the findings on matching cases. Of two thresholds the later rule's holds."""

    pattern: PatternText
    kind: Kind | None = Field(None, description="A mute with no kind covers all; a threshold with none, regressions.")
    mute: bool = False
    threshold: Annotated[float, Field(gt=1, le=1e6)] | None = Field(
        None, description="The ratio that a finding must pass: 1.05 is 5% slower."
    )
    expires: Moment | None = None
    reason: Text | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.mute == (self.threshold is not None):
            raise ValueError("give either `mute` or `threshold`")
        return self


class Acceptance(Request):
    """An `[[accept]]` entry. With `faults` or `up_to`, a finding with other faults or a higher ratio still counts."""

    pattern: PatternText
    kind: Kind | None = None
    reason: Text | None = None
    faults: list[Fault] | None = None
    up_to: Annotated[float, Field(gt=1)] | None = None


class StoredRule(Reply):
    id: int
    rule: Rule
    created_by: str
    expired: bool
