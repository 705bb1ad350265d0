"""Launching a planned kernel with little host time."""

from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Any

import torch
import triton
import triton.language as tl

INTERPRETED = bool(triton.knobs.runtime.interpret)


def jit(function: Callable[..., object]) -> Any:
    """`triton.jit`, typed. An argument named `scalar` never causes a recompile."""
    return triton.jit(function, do_not_specialize=["scalar"])


def require_runnable(device: torch.device) -> None:
    if device.type != "cuda" and not (INTERPRETED and device.type == "cpu"):
        raise RuntimeError(
            f"stridewatch_kernels needs CUDA tensors, and got one on {device}; "
            "to check results on the CPU, set TRITON_INTERPRET=1 before Triton is imported"
        )


@dataclass(frozen=True)
class Constants:
    """A plan whose attributes, at any depth, reach the compiler as `tl.constexpr`."""

    _plan: object

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return _constant(getattr(self._plan, name))


def _constant(value: object) -> object:
    if isinstance(value, tuple):
        return tl.constexpr(tuple(map(_constant, value)))
    return tl.constexpr(Constants(value) if is_dataclass(value) else value)


class Launch:
    """A kernel bound to a plan, which it takes as its last argument.

    The first call goes through Triton's dispatch, and later ones straight to the compiled code. So every call must
    bring the same dtypes, device and pointer alignments: whoever caches a Launch keys it on those.
    """

    def __init__(self, kernel: Any, plan: Any, device: torch.device) -> None:
        require_runnable(device)
        self.kernel = kernel
        self.plan = plan
        self._index = device.index
        self._compiled: Callable[..., None] | None = None

    def __call__(self, *arguments: object) -> None:
        if INTERPRETED:
            self.kernel[(self.plan.programs,)](*arguments, self.plan)
        elif torch.cuda.current_device() != self._index:
            with torch.cuda.device(self._index):
                self(*arguments)
        elif self._compiled is None:
            grid = (self.plan.programs, 1, 1)
            compiled = self.kernel[grid](*arguments, Constants(self.plan), num_warps=self.plan.warps, num_stages=1)
            self._compiled = compiled[grid]
        else:
            self._compiled(*arguments, self.plan)
