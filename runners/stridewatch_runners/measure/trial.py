"""Checks one impl over several calls, and blames it for nothing but its own faults."""

import copy
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from stridewatch.operators import Function
from stridewatch.patterns import spell
from stridewatch_runners.cases.case import Group, Outcome
from stridewatch_runners.cases.shrink import smaller_points
from stridewatch_runners.cases.sweep import resolve
from stridewatch_runners.measure.checking.checker import CALLS, Checker
from stridewatch_runners.measure.checking.exceptions import classify, describe_error
from stridewatch_runners.measure.interpreter import Limits, TooLarge, is_limitation, loses_stores
from stridewatch_runners.measure.operands.memory import Memory
from stridewatch_runners.measure.operands.poison import POISONS
from stridewatch_runners.measure.operands.problem import Problem, make_problem
from stridewatch_runners.measure.session import Session

_LONG_INTERPRETATION_US = 3e6
# The contiguous case is worth some seconds at its true size. The other layouts show their faults at a smaller one.
_PATIENT, _HASTY, _LAST_RESORT = Limits(4096, 12_288), Limits(1024, 4096), Limits(8192)
_INTERPRETED = "right in Triton's interpreter, whose times say nothing of a kernel's"


@dataclass
class Trial:
    """Its methods return None where the impl may be timed. A `checked` one is right, and may not."""

    session: Session
    group: Group
    name: str
    limits: Limits = _LAST_RESORT
    estimate_us: float = math.inf

    @property
    def impl(self) -> Function:
        return self.session.operators[self.group.call.operator].contenders[self.name]

    def before_timing(self, checker: Checker) -> Outcome | None:
        params = checker.problem.operator.points[self.group.call.point]
        if smaller_points(params):
            self.limits = _HASTY if self.group.arrangement.layouts else _PATIENT
        try:
            return self._judge(checker)
        except TooLarge as error:
            checker.memory.restore()
            self.limits = _LAST_RESORT
            return self._at_a_smaller_size(checker.problem, params, str(error))

    def after_timing(self, checker: Checker) -> Outcome | None:
        """One more call, for a kernel that goes wrong with use."""
        return self._calls(checker, range(CALLS, CALLS + 1))

    def _judge(self, checker: Checker) -> Outcome | None:
        outcome = self._calls(checker, range(CALLS))
        if not self.session.interpreter.kernels:
            return outcome
        if outcome is None:
            return Outcome("checked", "interpreter", _INTERPRETED)
        return self._excuse(checker) or outcome if outcome.status == "incorrect" else outcome

    def _calls(self, checker: Checker, numbers: range) -> Outcome | None:
        session, impl = self.session, self.impl
        for number in numbers:
            compiling = number == 0 and (session.dynamo.may_compile(impl) or "compile" in self.name)
            announce = partial(session.announce, "check", self.name, compiling)
            announce()
            session.interpreter.watch(self.limits, announce)
            # torch.compile would trace the fences into its graph, and then compile again without them.
            fenced = number < len(POISONS) and not session.dynamo.may_compile(impl)
            try:
                with session.dynamo.observing(impl):
                    thorough = number in (0, numbers[-1]) or session.device.type == "cpu"
                    checked = checker.call(impl, number, fenced=fenced, thorough=thorough)
            except (Exception, SystemExit) as error:
                return self._failure(checker, error, first=number == 0)
            if checked.faults:
                session.tainted |= checked.tainted
                return Outcome("incorrect", "wrong", _explain(checked.faults, number, checker))
            self.estimate_us = min(self.estimate_us, checked.elapsed_us)
            if session.interpreter.kernels and (number or checked.elapsed_us > _LONG_INTERPRETATION_US):
                break
        return None

    def _failure(self, checker: Checker, error: BaseException, first: bool) -> Outcome:
        if is_limitation(error):
            outcome = _skipped(f"Triton's interpreter cannot run this kernel: {describe_error(error)}")
        else:
            # A layout that was accepted once is not being refused now.
            contiguous = not (self.group.arrangement.layouts and first)
            outcome = classify(error, contiguous=contiguous, on_cpu=self.session.device.type == "cpu")
        try:
            checker.memory.restore()
            checker.problem.synchronize()
        except RuntimeError as lasting:
            self.session.tainted = True
            return outcome if outcome.cause == "fault" else Outcome("crashed", "fault", describe_error(lasting))
        self.session.tainted |= outcome.cause == "memory"
        return outcome

    def _excuse(self, checker: Checker) -> Outcome | None:
        """Where a wrong answer may be the interpreter's doing, say so."""
        if loses_stores(checker.memory.tensors.values()):
            return _skipped("Triton's interpreter loses stores to storages that overlap")
        bfloat16 = _skipped("Triton's interpreter does bfloat16 arithmetic wrongly")
        if self.session.interpreter.names_bfloat16:
            return bfloat16
        if not any(tensor.dtype == torch.bfloat16 for tensor in checker.problem.values.values()):
            return None
        # A fault that is still there in float32 is the kernel's.
        wider = copy.copy(checker.problem)
        wider.values = {name: t.float() if t.dtype == torch.bfloat16 else t for name, t in wider.values.items()}
        retried = self._checker_for(wider)
        outcome = retried and self._calls(retried, range(1))
        return None if outcome and outcome.status == "incorrect" else bfloat16

    def _at_a_smaller_size(self, problem: Problem, params: Mapping[str, Any], reason: str) -> Outcome:
        for smaller in smaller_points(params):
            try:
                small = make_problem(problem.operator, smaller, problem.device, problem.backward, problem.seed)
                checker = self._checker_for(small)
                outcome = checker and self._judge(checker)
            except (Exception, TooLarge):
                continue
            if outcome and outcome.status in ("checked", "incorrect"):
                changes = ", ".join(f"{name}={spell(new)}" for name, new in smaller.items() if new != params[name])
                return outcome._replace(message=f"{outcome.message}; checked at {changes}, since {reason}")
        return _skipped(f"{reason}; give the operator a smaller point")

    def _checker_for(self, problem: Problem) -> Checker | None:
        geometries = resolve(self.group.arrangement.layouts, problem.specs)
        with suppress(Exception):
            return None if geometries is None else Checker(problem, Memory(problem.values, geometries))
        return None


def _explain(faults: list[str], number: int, checker: Checker) -> str:
    text = "; ".join(faults[:3])
    if number:
        text += f"; this was call {number + 1} or later, and the first was right"
    memory = checker.memory
    for name in memory.altered:
        if not (memory.geometries[name].within or checker.problem.specs[name].floating):
            text += f"; with a stride of 0 the values of `{name}` repeat, so the fault may lie with repeated indices"
    return text


def _skipped(message: str) -> Outcome:
    return Outcome("skipped", "interpreter", message)
