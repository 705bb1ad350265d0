"""Offsets and masks from a plan's constants, which let the compiler turn every division into a multiplication."""

import triton.language as tl

from stridewatch_kernels.shared.launch import jit


@jit
def program(wide: tl.constexpr) -> tl.tensor:
    """This program's number, in the integer type that all its offsets inherit."""
    number = tl.program_id(0)
    if wide:
        number = number.to(tl.int64)
    return number


@jit
def quotient(position: tl.tensor, size: tl.constexpr) -> tl.tensor:
    """Divide as unsigned numbers, which takes fewer instructions."""
    if position.dtype == tl.int64 or size >= 2**31:
        result = (position.to(tl.uint64) // size).to(tl.int64)
    else:
        result = (position.to(tl.uint32) // size).to(tl.int32)
    return result


@jit
def offsets(position: tl.tensor, walk: tl.constexpr) -> tl.tensor:
    """Where each flat position lies in one operand."""
    total = position * 0
    for dim in tl.static_range(walk.rank):
        if dim == walk.rank - 1:
            total += position * walk.strides[dim]
        else:
            above = quotient(position, walk.sizes[dim])
            total += (position - above * walk.sizes[dim]) * walk.strides[dim]
            position = above
    return total


@jit
def below(value: tl.tensor, limit: tl.constexpr) -> tl.tensor:
    """`0 <= value < limit`, in one comparison."""
    if value.dtype == tl.int64 or limit >= 2**31:
        result = value.to(tl.int64).to(tl.uint64) < limit
    else:
        result = value.to(tl.uint32) < limit
    return result
