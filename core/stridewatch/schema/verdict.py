"""A verdict: what a run shows."""

from typing import Literal
from uuid import UUID

from pydantic import Field

from stridewatch.schema.base import Reply
from stridewatch.schema.case import Case

Kind = Literal["regression", "improvement", "slower_than_reference", "layout_cliff", "incorrect", "crashed", "missing"]
VerdictStatus = Literal["pass", "fail", "inconclusive"]
Relation = Literal["parent", "fork_point", "ancestor", "same_commit", "by_time", "chosen"]


class Finding(Reply):
    kind: Kind
    case: Case
    message: str
    ratio: float | None = Field(None, description="The cost over what it is compared with. Above 1 is worse.")
    interval: tuple[float, float] | None = Field(None, description="A 95% interval for `ratio`.")
    known: bool = Field(False, description="The baseline had it too.")
    muted: bool = False
    fails: bool = Field(False, description="It makes the verdict `fail`.")
    position: int | None = Field(None, description="The index of its result in the run. None for `missing`.")
    against: Case | None = Field(None, description="The reference's case, or the best layout's.")
    reproduce: str | None = None


class BaselineRef(Reply):
    run_id: UUID
    sha: str | None
    branch: str | None = None
    relation: Relation = Field(description="`by_time` means that the ancestry is unknown and commit times chose it.")
    runs: int = Field(1, description="How many runs of history the noise was learned from.")


class Verdict(Reply):
    status: VerdictStatus
    findings: list[Finding] = Field(default_factory=list, description="Those that fail first, then by size.")
    doubts: list[Finding] = Field(
        default_factory=list, description="Suspected regressions that the evidence does not settle."
    )
    baseline: BaselineRef | None = None
    notes: list[str] = Field(default_factory=list)
    confirming: bool = Field(False, description="A runner is measuring again, and the verdict may still change.")
