"""One case from start to end, with no supervisor. A standalone script is this function and all that it uses."""

import math
import os
import statistics
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import torch

from stridewatch.operators import Function
from stridewatch_runners.cases.layouts.geometry import Geometry
from stridewatch_runners.measure.checking.checker import Checker
from stridewatch_runners.measure.checking.examination import Examination
from stridewatch_runners.measure.checking.expected import expect, expect_in
from stridewatch_runners.measure.dynamo import Dynamo
from stridewatch_runners.measure.interpreter import Interpreter, Limits
from stridewatch_runners.measure.inventing.probing import Prober
from stridewatch_runners.measure.operands.memory import Memory
from stridewatch_runners.measure.operands.problem import Problem
from stridewatch_runners.measure.timing.cpu import WallTimer
from stridewatch_runners.measure.timing.cuda import EventTimer, Flush
from stridewatch_runners.measure.timing.timer import Contender


def replay(problem: Problem, name: str, geometries: Mapping[str, Geometry], arch: int) -> None:
    """Raises AssertionError for a wrong or fragile result. A right one is timed against the contiguous case."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)
    memory, impl = Memory(problem.values, geometries), problem.operator.contenders[name]
    for operand, x in memory.tensors.items():
        print(f"{operand}: {x.dtype}, shape {list(x.shape)}, strides {list(x.stride())}, offset {x.storage_offset()}")
    checker = Checker(memory, expect_in(memory, problem, expect(problem, problem.values)))
    interpreter, dynamo = Interpreter(arch), Dynamo()

    @contextmanager
    def watched() -> Iterator[bool]:
        interpreter.watch(Limits(math.inf), lambda: None, "whole")
        with dynamo.observing(impl):
            yield not dynamo.may_compile(impl)

    def show(label: str, function: Function, memory: Memory) -> None:
        timer = EventTimer(Flush(problem.device)) if problem.device.type == "cuda" else WallTimer()
        samples = timer.take([Contender(partial(checker.prepare, function, memory), 0, host_us=500)] * 20)
        print(f"{label} {statistics.median(sample.time_us for sample in samples if sample):,.1f} us")

    examination = Examination(checker, impl, watched, lambda: bool(interpreter.kernels))
    examination.before_timing()
    if not (examination.flaws or interpreter.kernels):
        contiguous = Memory(problem.values)
        show("this layout:", impl, memory)
        show("contiguous: ", impl, contiguous)
        show("the reference, contiguous:", problem.operator.reference, contiguous)
        examination.after_timing()
    if not examination.flaws and examination.contiguous and impl is not problem.operator.reference:
        interpreter.watch(Limits(math.inf), lambda: None)
        examination.flaws += Prober(checker.expected, impl, lambda what: None, not dynamo.compiles(impl)).first_flaws()
    if examination.flaws:
        raise AssertionError("; ".join(flaw.message for flaw in examination.flaws))
    print("The result is right.")
