"""Calls an impl on laid-out operands, and says what it did wrong."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch

from stridewatch.operators import Function
from stridewatch_runners.checking.expected import Expected
from stridewatch_runners.checking.poison import POISONS, Fences, spoil, stain
from stridewatch_runners.layouts.memory import Damage, Memory
from stridewatch_runners.problem import Problem, results_of


@dataclass(frozen=True)
class Outcome:
    """One checked call. `tainted` means that it may have written to memory that nobody watches."""

    elapsed_us: float
    faults: list[str] = field(default_factory=list)
    tainted: bool = False


class Checker:
    def __init__(self, problem: Problem, memory: Memory, expected: Expected) -> None:
        self.problem, self.memory, self.expected = problem, memory, expected
        self.written = [name for name in memory.tensors if name in expected.written or name in problem.mutable]

    def prepare(self, impl: Function, memory: Memory) -> Callable[[], Any]:
        """All that comes before a call and is no part of it."""
        memory.reset(self.written)
        return self.problem.bind(impl, memory.tensors)

    def call(self, impl: Function, number: int, *, fenced: bool, thorough: bool) -> Outcome:
        """Check one call. Damage to inputs lasts, so it is enough to look for it on `thorough` calls."""
        call = self.prepare(impl, self.memory)
        if number == 0:
            stain(target.native for target in self.expected.outputs)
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
        spoil(output for output in outputs if not self.memory.holds(output))
        faults += [entry.message for entry in damage]
        if faults:
            self.memory.restore()
        return Outcome(elapsed_us, faults, any(entry.far for entry in damage))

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
