"""What the built-in suites share. Otherwise each is written as a user's would be."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

Shape = tuple[int, ...]


def compiled(function: Callable[..., object]) -> Callable[..., object]:
    """`torch.compile`, put off until the first call: loading it takes seconds, and a CPU run may never need it."""
    build: Any = cache(lambda: torch.compile(function, dynamic=False))
    return lambda *arguments: build()(*arguments)


def point(shape: Shape, dtype: torch.dtype, **more: object) -> dict[str, object]:
    return {"shape": shape, "dtype": dtype, **more}


def tensor_and_dim(shape: Shape, dtype: torch.dtype, dim: int) -> tuple[torch.Tensor, int]:
    return torch.randn(shape, dtype=dtype), dim
