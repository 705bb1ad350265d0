"""What every source gives: operators, and the calls that they make."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from stridewatch.errors import InputError
from stridewatch.operators import Operator
from stridewatch.schema.run import Result
from stridewatch_runners.cases.case import Call, Group, Outcome
from stridewatch_runners.cases.layouts.geometry import Skipped
from stridewatch_runners.measure import measuring
from stridewatch_runners.measure.checking.exceptions import describe_error
from stridewatch_runners.measure.session import Session


def offered(session: Session) -> list[tuple[Operator, Iterator[Group]]]:
    """Each operator for this device, with the contiguous cases of its points."""
    device = session.device.type
    operators = enumerate(session.operators)
    found = [(op, _points(session, position)) for position, op in operators if op.mistake or device in op.devices]
    if not found:
        raise InputError(f"the suite has no operator for the device {device}")
    return found


@dataclass(frozen=True)
class Suite:
    operators: Sequence[Operator]
    code: Callable[[int], tuple[str, str]]
    """For a script: Python that defines the operator at a position, and an expression that then names it."""
    measure: Callable[[Session, Group], Iterator[Result]] = measuring.measure
    offered: Callable[[Session], list[tuple[Operator, Iterator[Group]]]] = offered
    short_script: Callable[[Session, Group, Result], str] = lambda session, group, failure: ""
    """A few lines that show a case's failure, where the source can write such."""


def _points(session: Session, position: int) -> Iterator[Group]:
    operator = session.operators[position]
    if operator.mistake:
        raise InputError(operator.mistake)
    for point, values in enumerate(operator.points):
        for backward in (False, True) if operator.backward else (False,):
            name = f"{operator.name}_backward" if backward else operator.name
            call = Call(operator=position, point=point, backward=backward, op=name, params=_plain(values))
            call.timed = operator.timed
            group = Group(call=call, impls=list(operator.contenders))
            session.announce("setup")
            try:
                problem = session.build(call)
            except InputError:
                raise
            except Skipped as skipped:
                group.settled = Outcome("skipped", *skipped.args)
            except Exception as error:
                reason = f"the inputs of {operator.name!r} could not be made: {' '.join(describe_error(error).split())}"
                group.settled = Outcome("crashed", "inputs", reason)
            else:
                call.operands, call.gradients, call.mutable = problem.specs, problem.gradients, sorted(problem.mutable)
            yield group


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
