"""A case as plain data: what to call, on which operands, and how those lie in memory."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from stridewatch.cases import CONTIGUOUS
from stridewatch.schema.case import Case
from stridewatch.schema.run import Fault, Result, Status
from stridewatch_runners.cases.layouts.geometry import Spec
from stridewatch_runners.cases.sweep import Arrangement

_LONGEST_MESSAGE = 2_000


class Outcome(NamedTuple):
    """Why a case has no time."""

    status: Status
    cause: str
    message: str
    faults: tuple[Fault, ...] = ()


class Broken(Exception):
    """A step failed or its process died, and the caller must work out which cases that costs."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


class Call(BaseModel):
    """One point of one of a source's operators, with its operands as the source makes them from `seed`."""

    operator: int
    point: int
    backward: bool = False
    timed: bool = True
    seed: int = 0
    op: str
    params: dict[str, Any] = {}
    operands: dict[str, Spec] = {}
    gradients: list[str] = []
    mutable: list[str] = []
    sizes: dict[int, int] = {}
    """Every dim whose length is a key has been cut to that key's value."""


class Group(BaseModel):
    """The cases that differ only in their impl, and so share operands and are timed in turn. With one impl, a case."""

    call: Call
    arrangement: Arrangement = Arrangement(CONTIGUOUS, {})
    impls: list[str] = []
    settled: Outcome | None = None
    """The outcome, where it is known without measuring."""

    @property
    def cases(self) -> list[Case]:
        return [self.case(impl) for impl in self.impls]

    def case(self, impl: str) -> Case:
        return Case(op=self.call.op, impl=impl, params=self.call.params | {"layout": self.arrangement.label})

    def only(self, impls: list[str], settled: Outcome | None = None) -> Self:
        return self.model_copy(update={"impls": impls, "settled": settled or self.settled})

    def untimed(self) -> Self:
        return self.model_copy(update={"arrangement": replace(self.arrangement, timed=False)})

    def result(self, impl: str, outcome: Outcome) -> Result:
        return amended(Result(case=self.case(impl), status=outcome.status), outcome)


def amended(result: Result, outcome: Outcome) -> Result:
    """A result with an outcome's cause, message and faults."""
    faults = {"faults": list(outcome.faults)} if outcome.faults else {}
    return result.model_copy(update={"cause": outcome.cause, "message": plain_text(outcome.message)} | faults)


def misdeclared(operator: str, reason: object) -> Outcome:
    return Outcome("crashed", "declaration", f"operator {operator!r}: {reason}")


def plain_text(text: str) -> str:
    """Any text, as a result can hold it."""
    text = text.replace("\x00", "").encode(errors="replace").decode()
    half = _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]} ... {text[-half:]}"
