"""Triton's interpreter: knowing when it ran, and which faults are its own."""

import inspect
import itertools
import math
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import torch

from stridewatch_runners.layouts.memory import address_range, overlap

# It runs one program after another, at a millisecond or so each.
MOST_PROGRAMS = 1024
_SMALL_SIZES = (64, 16)
_LIMITS = re.compile(r"interpreter mode|NotImplementedError|0-dimensional arrays|'NoneType' object|NoneType'>")


class TooLarge(BaseException):
    """A launch that would take the interpreter too long. No `except Exception` in an impl may swallow it."""


class Interpreter:
    """`kernels` holds those that it ran since `watch`."""

    def __init__(self) -> None:
        self.kernels: set[Any] = set()
        self._hooked = False

    def watch(self) -> None:
        self.kernels = set()
        if not self._hooked and (module := sys.modules.get("triton.runtime.interpreter")):
            self._hooked = True
            self._hook(module)

    @property
    def names_bfloat16(self) -> bool:
        """Whether a kernel that ran asks for bfloat16 itself, whatever its operands are."""
        for kernel in self.kernels:
            with suppress(OSError, TypeError):
                if re.search(r"\.to\(\s*tl\.bfloat16|dtype=tl\.bfloat16", inspect.getsource(kernel)):
                    return True
        return False

    def _hook(self, module: Any) -> None:
        run, set_grid = module.InterpretedFunction.run, module.interpreter_builder.set_grid_dim

        def watched_run(function: Any, *args: Any, **kwargs: Any) -> Any:
            self.kernels.add(function.fn)
            return run(function, *args, **kwargs)

        def limited_grid(*grid: int) -> None:
            if math.prod(grid) > MOST_PROGRAMS:
                raise TooLarge(f"{math.prod(grid):,} programs are too many for Triton's interpreter")
            set_grid(*grid)

        module.InterpretedFunction.run = watched_run
        module.interpreter_builder.set_grid_dim = limited_grid
        # Autotuning would ask a GPU driver for times. With equal times it takes its first configuration.
        sys.modules["triton.runtime.autotuner"].Autotuner._bench = lambda *args, **kwargs: [1.0, 1.0, 1.0]


def is_limitation(error: BaseException) -> bool:
    """Whether the interpreter failed for want of something that a GPU has, such as inline assembly."""
    return type(error).__name__ == "InterpreterError" and _LIMITS.search(str(error)) is not None


def loses_stores(tensors: Iterable[torch.Tensor]) -> bool:
    """It copies each GPU storage to the host and back, so of two that overlap one overwrites the other."""
    return any(
        first.is_cuda
        and first.untyped_storage().data_ptr() != second.untyped_storage().data_ptr()
        and overlap(address_range(first), address_range(second))
        for first, second in itertools.combinations(tensors, 2)
    )


def smaller_points(params: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The same point with its large whole numbers cut down, and then cut further."""

    def cut(value: Any, most: int) -> Any:
        if isinstance(value, list | tuple):
            return type(value)([cut(item, most) for item in value]) if not hasattr(value, "_fields") else value
        # An odd size stays odd, since that is what it was chosen to test.
        return most - value % 2 if type(value) is int and value > most else value

    points = [{name: cut(value, most) for name, value in params.items()} for most in _SMALL_SIZES]
    return [point for point in points if point != params]
