"""Turns a suite into groups of cases."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError

from stridewatch.cases import CONTIGUOUS, describe_case
from stridewatch.errors import InputError, describe_invalid
from stridewatch.operators import REFERENCE, Operator
from stridewatch.patterns import parse_pattern, selects
from stridewatch.schema.case import Case
from stridewatch.schema.run import MAX_RESULTS
from stridewatch_runners.layouts.sweep import Arrangement, Wanted, covers, resolve, spelled_out, sweep
from stridewatch_runners.problem import Problem
from stridewatch_runners.protocol import Fault, Group, MakePlan, Plan, Step
from stridewatch_runners.worker.faults import describe_error
from stridewatch_runners.worker.session import Session


def make_plan(session: Session, request: MakePlan) -> Plan:
    planner = _Planner(session, request)
    for position, operator in enumerate(session.suite.operators):
        if session.device.type in operator.devices:
            try:
                planner.add(position, operator)
            except InputError as error:
                raise InputError(f"operator {operator.name!r}: {error}") from None
            except ValidationError as error:
                raise InputError(f"operator {operator.name!r}: {describe_invalid(error)}") from None
    return planner.finish()


class _Planner:
    def __init__(self, session: Session, request: MakePlan) -> None:
        self._session, self._request = session, request
        self._plan = Plan(groups=[], settled=[])
        self._owners: dict[str, int] = {}
        self._applied: set[str] = set()
        self._example: Case | None = None
        self._failures: list[str] = []
        self._made = 0

    def add(self, position: int, operator: Operator) -> None:
        operands: dict[str, None] = {}
        for point in range(len(operator.points)):
            for backward in (False, True) if operator.backward else (False,):
                operands |= dict.fromkeys(self._add_point(position, point, backward))
        if operands:
            self._require_applied(operator.layouts, f"; the operands are {', '.join(operands)}")

    def finish(self) -> Plan:
        if self._failures and not self._made:
            raise InputError(self._failures[0])
        self._require_applied(self._request.layouts, "")
        if self._example is None:
            raise InputError(f"the suite has no operator for the device {self._session.device.type}")
        if not self._owners:
            raise InputError(f"no case matches the filter; one of the suite's is {describe_case(self._example)}")
        return self._plan

    def _add_point(self, position: int, point: int, backward: bool) -> list[str]:
        operator = self._session.suite.operators[position]
        plain = Group(
            operator=position,
            point=point,
            backward=backward,
            op=f"{operator.name}_backward" if backward else operator.name,
            params={name: _plain(value) for name, value in operator.points[point].items()} | {"layout": CONTIGUOUS},
            layouts={},
            chosen=False,
            impls=[],
        )
        self._session.tell(Step(phase="setup"))
        try:
            problem = self._session.problem(operator, operator.points[point], backward)
        except InputError:
            raise
        except Exception as error:
            message = f"the inputs of {operator.name!r} could not be made: {' '.join(describe_error(error).split())}"
            self._failures.append(message)
            fault = Fault(status="crashed", cause="inputs", message=message)
            self._plan.settled += [fault.result(plain.case(impl)) for impl in self._selected(operator, plain)]
            return []
        self._made += 1
        for arrangement in self._arrangements(problem):
            self._add_group(operator, _arranged(plain, arrangement))
        return list(problem.specs)

    def _arrangements(self, problem: Problem) -> list[Arrangement]:
        wanted = [*problem.operator.layouts, *self._request.layouts]
        for entry in wanted:
            if (layouts := spelled_out(entry)) is not None and resolve(layouts, problem.specs) is not None:
                self._applied.add(repr(entry))
        return sweep(wanted, problem.specs, problem.gradients or list(problem.specs), problem.mutable)

    def _add_group(self, operator: Operator, group: Group) -> None:
        impls = []
        for impl in self._selected(operator, group):
            if declared := next((d for d in operator.unsupported_by(impl) if covers(d, group.layouts)), None):
                fault = Fault(status="skipped", cause="unsupported", message=f"declared unsupported: {declared}")
                self._plan.settled.append(fault.result(group.case(impl)))
            else:
                impls.append(impl)
        if impls:
            self._plan.groups.append(group.only(impls))

    def _selected(self, operator: Operator, group: Group) -> Iterator[str]:
        for impl in operator.contenders:
            case = self._example = group.case(impl)
            filters = self._request.filters
            if not (_asked_for(filters, case) if impl in operator.on_request else selects(filters, case)):
                continue
            if case.id not in self._owners:
                self._owners[case.id] = group.operator
                if len(self._owners) > MAX_RESULTS:
                    raise InputError(f"a run holds at most {MAX_RESULTS:,} cases; narrow it with --filter")
                yield impl
            elif self._owners[case.id] != group.operator and impl != REFERENCE:
                raise InputError(f"another operator has the case {describe_case(case)} too")

    def _require_applied(self, wanted: Sequence[Wanted], hint: str) -> None:
        for entry in wanted:
            if spelled_out(entry) is not None and repr(entry) not in self._applied:
                raise InputError(f"the layout {entry!r} fits no point{hint}")


def _arranged(plain: Group, arrangement: Arrangement) -> Group:
    params = plain.params | {"layout": arrangement.label}
    return plain.model_copy(update={"params": params, "layouts": arrangement.layouts, "chosen": arrangement.chosen})


def _asked_for(filters: Sequence[str], case: Case) -> bool:
    return any(
        pattern.matches(case) and any(term.name in ("impl", "id") and not term.negated for term in pattern.terms)
        for pattern in map(parse_pattern, filters)
    )


def _plain(value: Any) -> Any:
    """A parameter's value as JSON that is the same in every process."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if value is None or isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, torch.dtype | torch.memory_format):
        return str(value).removeprefix("torch.")
    text = getattr(value, "__name__", None) or str(value)
    if " at 0x" in text or text == "<lambda>":
        raise InputError(f"a parameter's value needs a lasting name, and a {type(value).__name__} has none")
    return text
