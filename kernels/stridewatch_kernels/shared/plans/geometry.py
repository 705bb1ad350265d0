"""Dims as the planners see them: an extent, and a stride in each operand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd, prod

VECTOR_BYTES = 16
SECTOR_BYTES = 32
WARP = 32
INT32_ROOM = 2**31 - 2**20


@dataclass(frozen=True)
class Operand:
    """How one tensor lies in memory. Strides count elements."""

    strides: tuple[int, ...]
    itemsize: int
    aligned: bool = True  # whether its first element starts a 16-byte vector
    step: int = 0  # for an operand that is reached through an index: the stride of the indexed dim
    slices: int = 0  # and that dim's extent

    @property
    def vector(self) -> int:
        """The most elements that one instruction can move."""
        return VECTOR_BYTES // self.itemsize if self.aligned else 1


@dataclass(frozen=True)
class Dim:
    """An extent, with its stride in each operand. Operand 0 is the output."""

    size: int
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Walk:
    """Turns a flat position into an offset in one operand. Dims are listed fastest first."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @cached_property
    def rank(self) -> int:
        return len(self.sizes)

    @cached_property
    def run(self) -> int:
        """How many positions in a row are neighbours in memory."""
        return self.sizes[0] if self.strides[:1] == (1,) else 1

    @cached_property
    def step(self) -> int:
        """What every stride is a multiple of."""
        return gcd(*self.strides)


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def ceil_pow2(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def floor_pow2(count: int) -> int:
    return 1 << max(count, 1).bit_length() - 1


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def broadcast_strides(shape: Sequence[int], strides: Sequence[int], result: Sequence[int]) -> tuple[int, ...]:
    extra = len(result) - len(shape)
    own = (stride if size == wanted else 0 for size, stride, wanted in zip(shape, strides, result[extra:], strict=True))
    return (*[0] * extra, *own)


def extent(dims: Iterable[Dim]) -> int:
    return prod(dim.size for dim in dims)


def merge(dims: Iterable[Dim]) -> list[Dim]:
    """Drop extents of 1, and join neighbours that every operand steps through as one dim."""
    merged: list[Dim] = []
    for dim in dims:
        if dim.size == 1:
            continue
        if merged and dim.strides == tuple(stride * merged[-1].size for stride in merged[-1].strides):
            merged[-1] = Dim(merged[-1].size * dim.size, merged[-1].strides)
        else:
            merged.append(dim)
    return merged


def fastest_first(dims: Iterable[Dim], operand: int) -> list[Dim]:
    """Sort by one operand's strides. The dims that it is broadcast along come last."""
    return sorted(dims, key=lambda dim: (dim.strides[operand] == 0, dim.strides[operand]))


def simplify(shape: Sequence[int], operands: Sequence[Operand]) -> list[Dim]:
    """The fewest dims that describe the operands, with the output's fastest first."""
    dims = (Dim(size, tuple(operand.strides[axis] for operand in operands)) for axis, size in enumerate(shape))
    return merge(fastest_first(dims, 0))


def without(dims: Iterable[Dim], taken: Sequence[Dim]) -> list[Dim]:
    return [dim for dim in dims if dim not in taken]


def walk(dims: Iterable[Dim], operand: int) -> Walk:
    own = merge(Dim(dim.size, (dim.strides[operand],)) for dim in dims)
    return Walk(tuple(dim.size for dim in own), tuple(dim.strides[0] for dim in own))


def needs_64_bits(dims: Sequence[Dim], operands: Sequence[Operand]) -> bool:
    """Whether a position or an offset could pass 2^31, with room for the masked lanes of an edge tile."""
    spans = [
        sum((dim.size - 1) * dim.strides[number] for dim in dims) + operand.slices * max(operand.step, 1)
        for number, operand in enumerate(operands)
    ]
    return max(extent(dims), *spans) >= INT32_ROOM
