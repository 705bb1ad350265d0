"""One case from start to end, with no supervisor. A standalone script is this function and all that it uses."""

import math
import os
import statistics
from collections.abc import Mapping
from functools import partial

import torch

from stridewatch.operators import Function
from stridewatch_runners.cases.layouts.geometry import Geometry, dense
from stridewatch_runners.measure.checking.checker import CALLS, Checker
from stridewatch_runners.measure.interpreter import Interpreter, Limits
from stridewatch_runners.measure.operands.memory import Memory
from stridewatch_runners.measure.operands.problem import Problem
from stridewatch_runners.measure.timing.cpu import WallTimer
from stridewatch_runners.measure.timing.cuda import EventTimer, Flush
from stridewatch_runners.measure.timing.timer import Contender


def replay(problem: Problem, impl: str, geometries: Mapping[str, Geometry]) -> None:
    """Raises AssertionError for a wrong result. A right one is timed against contiguous operands and the reference."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)
    checker, function = Checker(problem, Memory(problem.values, geometries)), problem.operator.contenders[impl]
    for name, x in checker.memory.tensors.items():
        print(f"{name}: {x.dtype}, shape {list(x.shape)}, strides {list(x.stride())}, offset {x.storage_offset()}")

    def check(number: int) -> None:
        checked = checker.call(function, number, fenced=not hasattr(function, "get_compiler_config"), thorough=True)
        if checked.faults:
            raise AssertionError("; ".join(checked.faults))

    def show(label: str, function: Function, memory: Memory) -> None:
        timer = EventTimer(Flush(problem.device)) if problem.device.type == "cuda" else WallTimer()
        samples = timer.take([Contender(partial(checker.prepare, function, memory), 0, host_us=500)] * 20)
        print(f"{label} {statistics.median(sample.time_us for sample in samples if sample):,.1f} us")

    interpreter = Interpreter()
    for number in range(CALLS):
        interpreter.watch(Limits(math.inf), lambda: None)
        check(number)
    if not interpreter.kernels:
        contiguous = Memory(problem.values, {name: Geometry(dense(x.shape)) for name, x in problem.values.items()})
        show("this layout:", function, checker.memory)
        show("contiguous: ", function, contiguous)
        show("the reference, contiguous:", problem.operator.reference, contiguous)
        check(CALLS)
    print("The result is right.")
