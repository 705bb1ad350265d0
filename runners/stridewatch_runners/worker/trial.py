"""Checks one impl over several calls, and blames it for nothing but its own faults."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from stridewatch.cases import spell
from stridewatch.operators import Function
from stridewatch_runners.checking.checker import Checker
from stridewatch_runners.checking.expected import expect, expect_in
from stridewatch_runners.checking.poison import POISONS
from stridewatch_runners.layouts.memory import Memory
from stridewatch_runners.layouts.sweep import resolve
from stridewatch_runners.problem import Problem
from stridewatch_runners.protocol import Fault, Group, Step
from stridewatch_runners.worker.faults import classify, describe_error
from stridewatch_runners.worker.interpreter import Limits, TooLarge, is_limitation, loses_stores, smaller_points
from stridewatch_runners.worker.session import Session

CALLS = 4
_INTERPRETED_CALLS = 2
_LONG_INTERPRETATION_US = 3e6
# The contiguous case is worth some seconds at its true size. The other layouts show their faults at a smaller one.
_PATIENT, _HASTY, _LAST_RESORT = Limits(4096, 12_288), Limits(1024, 4096), Limits(8192)
_INTERPRETED = "right in Triton's interpreter, whose times say nothing of a kernel's"


@dataclass(frozen=True)
class Report:
    """With no fault the impl may be timed. A `checked` one is right, and may not."""

    fault: Fault | None = None
    estimate_us: float = 0
    tainted: bool = False


@dataclass(frozen=True)
class Trial:
    session: Session
    group: Group
    name: str
    limits: Limits = _LAST_RESORT

    @property
    def impl(self) -> Function:
        return self.session.suite.operators[self.group.operator].contenders[self.name]

    def before_timing(self, checker: Checker) -> Report:
        smaller = smaller_points(checker.problem.operator.points[self.group.point])
        limits = (_HASTY if self.group.layouts else _PATIENT) if smaller else _LAST_RESORT
        try:
            return replace(self, limits=limits)._judge(checker)
        except TooLarge as error:
            checker.memory.restore()
            return self._at_a_smaller_size(checker.problem, str(error))

    def after_timing(self, checker: Checker) -> Report:
        """One more call, for a kernel that goes wrong with use."""
        return self._calls(checker, range(CALLS, CALLS + 1))

    def _judge(self, checker: Checker) -> Report:
        report = self._calls(checker, range(CALLS))
        if not self.session.interpreter.kernels:
            return report
        if report.fault is None:
            return Report(Fault(status="checked", cause="interpreter", message=_INTERPRETED))
        return self._excuse(checker) or report if report.fault.status == "incorrect" else report

    def _calls(self, checker: Checker, numbers: range) -> Report:
        session, impl, times = self.session, self.impl, []
        for number in numbers:
            compiling = number == 0 and (session.dynamo.may_compile(impl) or "compile" in self.name)
            announce = partial(session.tell, Step(phase="check", impl=self.name, compiling=compiling))
            announce()
            session.interpreter.watch(self.limits, announce)
            # torch.compile would trace the fences into its graph, and then compile again without them.
            fenced = number < len(POISONS) and not session.dynamo.may_compile(impl)
            try:
                with session.dynamo.observing(impl):
                    thorough = number in (0, numbers[-1]) or session.device.type == "cpu"
                    outcome = checker.call(impl, number, fenced=fenced, thorough=thorough)
            except (Exception, SystemExit) as error:
                return self._failure(checker, error, first=number == 0)
            if outcome.faults:
                fault = Fault(status="incorrect", cause="wrong", message=_explain(outcome.faults, number, checker))
                return Report(fault, tainted=outcome.tainted)
            times.append(outcome.elapsed_us)
            if session.interpreter.kernels and (len(times) == _INTERPRETED_CALLS or times[0] > _LONG_INTERPRETATION_US):
                break
        return Report(estimate_us=min(times))

    def _failure(self, checker: Checker, error: BaseException, first: bool) -> Report:
        if is_limitation(error):
            fault = _skipped(f"Triton's interpreter cannot run this kernel: {describe_error(error)}")
        else:
            # A layout that was accepted once is not being refused now.
            contiguous = not (self.group.layouts and first)
            fault = classify(error, contiguous=contiguous, on_cpu=self.session.device.type == "cpu")
        try:
            checker.memory.restore()
            checker.problem.synchronize()
        except RuntimeError as lasting:
            message = fault.message if fault.cause == "fault" else describe_error(lasting)
            return Report(Fault(status="crashed", cause="fault", message=message), tainted=True)
        return Report(fault, tainted=fault.cause == "memory")

    def _excuse(self, checker: Checker) -> Report | None:
        """Where a wrong answer may be the interpreter's doing, say so."""
        if loses_stores(checker.memory.tensors.values()):
            return Report(_skipped("Triton's interpreter loses stores to storages that overlap"))
        bfloat16 = Report(_skipped("Triton's interpreter does bfloat16 arithmetic wrongly"))
        if self.session.interpreter.names_bfloat16:
            return bfloat16
        if not any(tensor.dtype == torch.bfloat16 for tensor in checker.problem.values.values()):
            return None
        # A fault that is still there in float32 is the kernel's.
        wider = copy.copy(checker.problem)
        wider.values = {name: t.float() if t.dtype == torch.bfloat16 else t for name, t in wider.values.items()}
        retried = self._checker_for(wider)
        fault = retried and self._calls(retried, range(1)).fault
        return None if fault and fault.status == "incorrect" else bfloat16

    def _at_a_smaller_size(self, problem: Problem, reason: str) -> Report:
        params = problem.operator.points[self.group.point]
        for smaller in smaller_points(params):
            try:
                checker = self._checker_for(self.session.problem(problem.operator, smaller, problem.backward))
                report = checker and self._judge(checker)
            except (Exception, TooLarge):
                continue
            if report and report.fault and report.fault.status in ("checked", "incorrect"):
                message = f"{report.fault.message}; checked at {_changes(params, smaller)}, since {reason}"
                return Report(report.fault.model_copy(update={"message": message}), tainted=report.tainted)
        return Report(_skipped(f"{reason}; give the operator a smaller point"))

    def _checker_for(self, problem: Problem) -> Checker | None:
        if (geometries := resolve(self.group.layouts, problem.specs)) is None:
            return None
        memory = Memory(problem.values, geometries)
        try:
            return Checker(problem, memory, expect_in(memory, problem, expect(problem, problem.values)))
        except Exception:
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


def _skipped(message: str) -> Fault:
    return Fault(status="skipped", cause="interpreter", message=message)


def _changes(params: Mapping[str, Any], smaller: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spell(value)}" for name, value in smaller.items() if value != params[name])
