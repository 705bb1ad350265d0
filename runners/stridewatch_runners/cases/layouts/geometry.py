"""The arithmetic of strides. Strides and offsets count elements."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from stridewatch.errors import InputError

Placement = Literal["device", "pinned", "peer"]


class Skipped(Exception):
    """A layout cannot be had on this machine, or leaves the operator with no right answer: a cause and a message."""


@dataclass(frozen=True)
class Spec:
    """A tensor as the suite's `inputs` made it."""

    shape: tuple[int, ...]
    dtype: str
    floating: bool
    strides: tuple[int, ...]
    offset: int = 0
    negated: bool = False
    conjugated: bool = False

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def long_dims(self) -> list[int]:
        """The dims whose strides matter."""
        return [dim for dim, size in enumerate(self.shape) if size > 1] if self.numel else []


@dataclass(frozen=True)
class Geometry:
    """Where a tensor's elements lie. With `within`, the offset counts from the start of that operand's storage."""

    strides: tuple[int, ...]
    offset: int = 0
    placement: Placement = "device"
    within: str | None = None
    own_storage: bool = True
    negated: bool = False
    conjugated: bool = False
    """With these bits set, torch reads memory as its negative or its conjugate."""

    def extent(self, shape: Sequence[int]) -> int:
        """The length of the shortest storage that holds it."""
        if 0 in shape:
            return self.offset
        return self.offset + 1 + sum((size - 1) * stride for size, stride in zip(shape, self.strides, strict=True))

    def repeats(self, shape: Sequence[int]) -> bool:
        """Whether two elements may share an address, so that the tensor cannot hold just any values."""
        reach = 1
        for stride, size in sorted(zip(self.strides, shape, strict=True)):
            if size > 1 and stride < reach:
                return 0 not in shape
            reach += stride * (size - 1)
        return False


@dataclass(frozen=True)
class Request:
    """A layout asked of one tensor. `argument` is what follows the colon in `padded:8`, and may name an `other`."""

    spec: Spec
    argument: str = ""
    other: Spec | None = None

    def numbers(self) -> list[int]:
        parts = self.argument.split("-") if self.argument else []
        if not all(part.isascii() and part.isdigit() and len(part) < 16 for part in parts):
            raise InputError(f"a layout takes whole numbers joined by `-`, not {self.argument!r}")
        return [int(part) for part in parts]

    def number(self, default: int) -> int:
        numbers = self.numbers() or [default]
        if len(numbers) > 1 or numbers[0] < 1:
            raise InputError(f"this layout takes one number above zero, not {self.argument!r}")
        return numbers[0]


Layout = Callable[[Request], Geometry | None]
"""Returns None where the layout does not apply to the tensor."""


def dense(shape: Sequence[int], order: Iterable[int] | None = None) -> tuple[int, ...]:
    """Strides with no gaps. `order` lists the dims from the slowest to the fastest."""
    strides, step = [0] * len(shape), 1
    for dim in reversed(list(range(len(shape)) if order is None else order)):
        strides[dim] = step
        step *= max(shape[dim], 1)
    return tuple(strides)
