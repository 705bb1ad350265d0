"""Reading tiles through an index. `plan` is a `Gather` throughout."""

import triton.language as tl

from stridewatch_kernels.shared.device.tiles import inside, locate, pointers
from stridewatch_kernels.shared.launch import jit


@jit
def positions(at: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    """Where a tile lies along the indexed dim, and which of those positions exist."""
    access: tl.constexpr = plan.tiling.operands[-1]
    return locate(at, access), inside(at, plan.tiling, access)


@jit
def lookup(table: tl.tensor, position: tl.tensor, live: tl.tensor, plan: tl.constexpr) -> tl.tensor:
    """Read a table with an entry for each position along the indexed dim."""
    return tl.load(pointers(table, position, plan.tiling.operands[-1]), live, 0)


@jit
def read_index(
    index: tl.tensor, position: tl.tensor, live: tl.tensor, stride: tl.constexpr, plan: tl.constexpr
) -> tl.tensor:
    if stride == 0:
        value = tl.load(index + position * 0, live, 0)
    elif stride == 1:
        value = lookup(index, position, live, plan)
    else:
        value = lookup(index, position.to(tl.int64) * stride, live, plan)
    return value


@jit
def refuse(bad: tl.tensor) -> None:
    """Stop the device if any index is bad. The lanes that hold one must have touched no memory through it."""
    tl.device_assert(tl.max(bad.to(tl.int32)) == 0, "index out of range in index_add or index_select")


@jit
def reach(at: tl.tuple, access: tl.constexpr, which: tl.tensor) -> tl.tensor:
    """The offsets of a tile in an operand's slices `which`."""
    where = locate(at, access)
    if access.step:
        where += which.to(where.dtype) * access.step
    return where


@jit
def fetch(
    base: tl.tensor, at: tl.tuple, plan: tl.constexpr, access: tl.constexpr, which: tl.tensor, live: tl.tensor
) -> tl.tensor:
    """Load a tile from an operand's slices `which`. Lanes that are not live read 0."""
    where, live = reach(at, access, which), live & inside(at, plan.tiling, access)
    if plan.scattered and access.step and which.numel > 1:
        value = _load_scattered(base, where, live, plan.tiling.operands[-1])
    else:
        target, live = tl.broadcast(pointers(base, where, access), live)
        value = tl.load(target, live, 0)
    return value


@jit
def _load_scattered(base: tl.tensor, where: tl.tensor, live: tl.tensor, position: tl.constexpr) -> tl.tensor:
    """Load elements from anywhere, so that each thread gets the ones that it holds in the tile's other operands.

    The compiler would deal single elements out one to a lane, and then move them through shared memory. Giving a
    thread's neighbouring elements a dim of their own prevents that.
    """
    where, live = tl.broadcast(where, live)
    shape: tl.constexpr = where.shape
    split: tl.constexpr = (shape[0], shape[1] // position.vector, position.vector)
    where, live = tl.reshape(where, split), tl.reshape(live, split)
    if position.flipped:
        target = tl.max_contiguous(tl.multiple_of(base + where, (1, 1, 1)), (2, 1, 1))
    else:
        target = tl.max_contiguous(tl.multiple_of(base + where, (1, 1, 1)), (1, 2, 1))
    return tl.reshape(tl.load(target, live, 0), shape)
