"""Triton's interpreter: knowing when it ran, and which faults are its own."""

import inspect
import itertools
import math
import re
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch

from stridewatch_runners.measure.operands.memory import address_range, overlap

_HEARTBEAT_S = 1.0
_LIMITS = re.compile(r"interpreter mode|NotImplementedError|0-dimensional arrays|'NoneType' object|NoneType'>")


class TooLarge(BaseException):
    """A launch that would take the interpreter too long. No `except Exception` in an impl may swallow it."""


@dataclass(frozen=True)
class Limits:
    """The most that one launch may ask of it. A program, or a turn of a loop, costs it about a millisecond."""

    programs: float
    loads: float = math.inf


class Interpreter:
    """`kernels` holds those that it ran since `watch`."""

    def __init__(self) -> None:
        self.kernels: set[Any] = set()
        self._limits = Limits(programs=8192)
        self._heartbeat: Callable[[], None] = lambda: None
        self._programs, self._started, self._loads, self._beat = 1, 0, 0, 0.0
        self._hooked = False

    def watch(self, limits: Limits, heartbeat: Callable[[], None]) -> None:
        """`heartbeat` is called as programs finish, so that a slow launch is not taken for a hang."""
        self.kernels, self._limits, self._heartbeat = set(), limits, heartbeat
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

    def _launched(self, function: Any, *arguments: Any) -> None:
        self.kernels.add(function.fn)

    def _sized(self, *grid: int) -> None:
        self._programs, self._started, self._loads = math.prod(grid), 0, 0
        if self._programs > self._limits.programs:
            raise TooLarge(f"{self._programs:,} programs are too many for Triton's interpreter")

    def _next_program(self, *index: int) -> None:
        self._started += 1
        if time.monotonic() - self._beat > _HEARTBEAT_S:
            self._beat = time.monotonic()
            self._heartbeat()

    def _loaded(self, *arguments: Any) -> None:
        self._loads += 1
        if self._loads * self._programs > self._limits.loads * max(self._started, 1):
            raise TooLarge("it makes too many loads for Triton's interpreter")

    def _hook(self, module: Any) -> None:
        _precede(module.InterpretedFunction, "run", self._launched)
        _precede(module.interpreter_builder, "set_grid_dim", self._sized)
        _precede(module.interpreter_builder, "set_grid_idx", self._next_program)
        _precede(module.interpreter_builder, "create_masked_load", self._loaded)
        # Autotuning would ask a GPU driver for times. With equal times it takes its first configuration.
        sys.modules["triton.runtime.autotuner"].Autotuner._bench = lambda *args, **kwargs: [1.0, 1.0, 1.0]


def _precede(owner: Any, name: str, hook: Callable[..., None]) -> None:
    original = getattr(owner, name)

    def hooked(*args: Any, **kwargs: Any) -> Any:
        hook(*args)
        return original(*args, **kwargs)

    setattr(owner, name, hooked)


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
