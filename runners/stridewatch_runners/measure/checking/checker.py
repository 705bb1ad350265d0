"""Calls an impl on laid-out operands, and says what it did wrong."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from stridewatch.operators import Function
from stridewatch_runners.measure.checking.expected import Expected, expect, expect_in
from stridewatch_runners.measure.operands.memory import Damage, Memory
from stridewatch_runners.measure.operands.poison import POISONS, Fences, poison, poison_free_memory
from stridewatch_runners.measure.operands.problem import Problem, results_of

CALLS = 4


@dataclass(frozen=True)
class Checked:
    """One checked call. `tainted` means that it may have written to memory that nobody watches."""

    elapsed_us: float
    faults: list[str]
    tainted: bool


class Checker:
    def __init__(self, problem: Problem, memory: Memory, usual: Expected | None = None) -> None:
        """`usual` is the answer for the problem's own values, where that is at hand."""
        expected = expect_in(memory, problem, usual or expect(problem, problem.values))
        self.problem, self.memory, self.expected = problem, memory, expected
        self.written = [name for name in memory.tensors if name in expected.written or name in problem.mutable]

    def prepare(self, impl: Function, memory: Memory) -> Callable[[], Any]:
        """All that comes before a call and is no part of it."""
        memory.reset(self.written)
        return self.problem.bind(impl, memory.tensors)

    def call(self, impl: Function, number: int, *, fenced: bool, thorough: bool) -> Checked:
        """Check one call. Damage to inputs lasts, so it is enough to look for it on `thorough` calls."""
        call = self.prepare(impl, self.memory)
        if number == 0:
            poison_free_memory(target.native for target in self.expected.outputs)
        fences = Fences(POISONS[number % len(POISONS)])
        start = time.perf_counter()
        try:
            with fences if fenced else nullcontext():
                returned = call()
        except RuntimeError as error:
            # A tensor between guard zones cannot grow, and an impl may well resize its own.
            if not fenced or "not resizable" not in str(error):
                raise
            return self.call(impl, number, fenced=False, thorough=thorough)
        self.problem.synchronize()
        elapsed_us = (time.perf_counter() - start) * 1e6
        outputs = results_of(returned)
        faults = self._wrong_outputs(outputs)
        damage = fences.damage() + (self._damage() if thorough or faults else [])
        poison(output for output in outputs if not self.memory.holds(output))
        faults += [entry.message for entry in damage]
        if faults:
            self.memory.restore()
        return Checked(elapsed_us, faults, any(entry.far for entry in damage))

    def _wrong_outputs(self, outputs: list[torch.Tensor]) -> list[str]:
        expected = self.expected
        pairs = [(target, self.memory.tensors[name]) for name, target in expected.written.items()]
        # A kernel that works in place need not return its operand, as torch's do.
        if expected.outputs and (outputs or not expected.in_place):
            if len(outputs) != len(expected.outputs):
                return [f"it returns {len(outputs)} tensors and should return {len(expected.outputs)}"]
            returned = zip(expected.outputs, outputs, strict=True)
            pairs += [pair for pair in returned if not (expected.in_place and self.memory.holds(pair[1]))]
        faults = (target.misfit(got) or (None if expected.random else target.mismatch(got)) for target, got in pairs)
        return [fault for fault in faults if fault]

    def _damage(self) -> list[Damage]:
        self.memory.reset(self.written)
        return self.memory.damage()
