"""Times a captured call. It is torch's own kernel on made-up values, so there is nothing to hold its answer to."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from stridewatch.operators import REFERENCE
from stridewatch.schema.metrics import CONTIGUOUS_COPY
from stridewatch.schema.run import Result
from stridewatch_runners.cases.case import Group, Outcome
from stridewatch_runners.cases.sweep import resolve
from stridewatch_runners.measure.checking.exceptions import classify
from stridewatch_runners.measure.measuring import describe_operands
from stridewatch_runners.measure.operands.memory import Memory
from stridewatch_runners.measure.operands.problem import Problem
from stridewatch_runners.measure.session import Session
from stridewatch_runners.measure.timing.timer import Contender


def time_only(session: Session, group: Group) -> Iterator[Result]:
    try:
        result = _timed(session, group)
    except Exception as error:
        outcome = classify(error, contiguous=True, on_cpu=session.device.type == "cpu")
        session.tainted = outcome.cause in ("fault", "memory")
        result = group.result(REFERENCE, Outcome("skipped", "replay", f"it cannot be replayed: {outcome.message}"))
    yield result


def _timed(session: Session, group: Group) -> Result:
    session.announce("setup")
    problem, layouts = session.problem(group.call), group.arrangement.layouts
    geometries = resolve(layouts, problem.specs)
    assert geometries is not None
    memory = Memory(problem.values, geometries)

    def prepare() -> Callable[[], Any]:
        memory.reset(problem.mutable)
        return problem.bind(problem.operator.reference, memory.tensors)

    strided = {name: t for name, t in memory.tensors.items() if t.storage_offset() or not t.is_contiguous()}

    def prepare_copy() -> Callable[[], Any]:
        return partial(_copy, strided, problem.mutable)

    preparers = [prepare, prepare_copy] if strided else [prepare]
    session.announce("check", REFERENCE)
    contenders = [Contender(preparer, _estimate_us(problem, preparer)) for preparer in preparers]
    timing, *copying = session.stopwatch.time(contenders, partial(session.announce, "time", REFERENCE))
    return Result(
        case=group.case(REFERENCE),
        unit="us",
        samples=timing.samples,
        timer=timing.timer,
        launches=timing.launches,
        operands=describe_operands(problem, memory, layouts),
        metrics=timing.metrics
        | ({CONTIGUOUS_COPY: round(statistics.median(copying[0].samples), 3)} if copying else {}),
        warnings=[*timing.warnings, *session.card.warnings()],
    )


def _copy(operands: dict[str, torch.Tensor], written: set[str]) -> list[torch.Tensor]:
    """What it takes to give a call contiguous operands. Those that it writes to must be copied back as well."""
    copies = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in operands.items()}
    for name in written & set(operands):
        operands[name].copy_(copies[name])
    return list(copies.values())


def _estimate_us(problem: Problem, prepare: Callable[[], Callable[[], Any]]) -> float:
    """The second call's time, since the first loads its kernel."""
    for _ in range(2):
        call = prepare()
        problem.synchronize()
        start = time.perf_counter()
        call()
        problem.synchronize()
    return (time.perf_counter() - start) * 1e6
