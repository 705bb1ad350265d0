"""What is kept from one case to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from stridewatch.operators import Operator
from stridewatch_runners.cases.case import Call
from stridewatch_runners.measure.checking.expected import Expected, expect
from stridewatch_runners.measure.dynamo import Dynamo
from stridewatch_runners.measure.interpreter import Interpreter
from stridewatch_runners.measure.operands.problem import Problem, make_problem
from stridewatch_runners.measure.timing.card import Card
from stridewatch_runners.measure.timing.stopwatch import Stopwatch


@dataclass
class Session:
    operators: Sequence[Operator]
    device: torch.device
    samples: int | None = None
    profiler: bool = True
    announce: Callable[..., None] = lambda *step: None
    """Hears each step's phase, impl, and whether it may compile, before that step begins."""
    tainted: bool = False
    """A call may have damaged this process."""

    def __post_init__(self) -> None:
        self.interpreter, self.dynamo = Interpreter(), Dynamo()
        self._kept: tuple[Call, Problem] | None = None
        self._expected: Expected | None = None

    @cached_property
    def stopwatch(self) -> Stopwatch:
        return Stopwatch(self.device, self.samples, self.profiler)

    @cached_property
    def card(self) -> Card:
        return Card(self.device)

    def build(self, call: Call) -> Problem:
        operator = self.operators[call.operator]
        problem = make_problem(operator, operator.points[call.point], self.device, call.backward, call.seed)
        return problem.resized(call.sizes)

    def problem(self, call: Call) -> Problem:
        """The last one is kept, since its layouts come one after another."""
        if self._kept is None or self._kept[0] != call:
            self._kept = self._expected = None
            self._kept = call, self.build(call)
        return self._kept[1]

    def expected(self, call: Call) -> Expected:
        """The answer that holds in every layout that keeps the operands' values."""
        problem = self.problem(call)
        self._expected = self._expected or expect(problem, problem.values)
        return self._expected
