"""Reading and writing the tiles of a `Tiling`. Every tile is a [rows, cols] block, whichever way its lanes run.

A tile's place, `at`, is a tuple of its number, its rows' flat positions and its columns' flat positions.
"""

import triton.language as tl

from stridewatch_kernels.shared.device.addressing import below, offsets
from stridewatch_kernels.shared.launch import jit


@jit
def place(tile: tl.tensor, plan: tl.constexpr) -> tl.tuple:
    row = offsets(tile, plan.rows.tile) * plan.rows.block + tl.arange(0, plan.rows.block)[:, None]
    col = offsets(tile, plan.cols.tile) * plan.cols.block + tl.arange(0, plan.cols.block)[None, :]
    if plan.skew:
        # Some lanes take the column 32 before their own. A warp's store then covers whole sectors in every row,
        # while the other lanes' loads stay side by side.
        out: tl.constexpr = plan.operands[0]
        alike = row & (plan.skew - 1) if out.rows.rank == 1 else row  # lets a thread's rows share the arithmetic
        shift = (offsets(tile, out.batch) + offsets(alike, out.rows)) & (plan.skew - 1)
        col -= ((col & 31) + shift) & 32
    return tile, row, col


@jit
def locate(at: tl.tuple, access: tl.constexpr) -> tl.tensor:
    """The offsets of a tile in one operand. A side that the operand is broadcast along has length 1."""
    tile, row, col = at
    total = offsets(tile, access.batch) + tl.full((1, 1), 0, tile.dtype)
    if access.rows.step:
        total += offsets(row, access.rows)
    if access.cols.step:
        total += offsets(col, access.cols)
    return total


@jit
def inside(at: tl.tuple, plan: tl.constexpr, access: tl.constexpr) -> tl.tensor:
    """Which of the offsets from `locate` exist."""
    _, row, col = at
    live = tl.full((1, 1), True, tl.int1)
    if access.rows.step and plan.rows.ragged:
        live &= row < plan.rows.count
    if access.cols.step and plan.cols.ragged:
        live &= below(col, plan.cols.count) if plan.skew else col < plan.cols.count
    return live


@jit
def pointers(base: tl.tensor, where: tl.tensor, access: tl.constexpr) -> tl.tensor:
    """Tell the compiler which way lanes run and how wide a vector is safe.

    The compiler lays lanes along the side with the longer contiguous run. Claiming a run of 2 with an alignment of 1
    steers it, and still allows only single elements to be moved.
    """
    run: tl.constexpr = access.vector if access.vector > 1 else 2
    size: tl.constexpr = (base.dtype.element_ty.primitive_bitwidth + 7) // 8
    if where.numel == 1:
        result = base + where  # the compiler makes a scalar of this, and would fail on a hint with two sides
    elif access.flipped:
        result = tl.max_contiguous(tl.multiple_of(base + where, (access.vector * size, size)), (run, 1))
    else:
        result = tl.max_contiguous(tl.multiple_of(base + where, (size, access.vector * size)), (1, run))
    return result


@jit
def load(base: tl.tensor, at: tl.tuple, plan: tl.constexpr, access: tl.constexpr) -> tl.tensor:
    return tl.load(pointers(base, locate(at, access), access), inside(at, plan, access), eviction_policy=access.policy)


@jit
def store(base: tl.tensor, at: tl.tuple, plan: tl.constexpr, value: tl.tensor) -> None:
    access: tl.constexpr = plan.operands[0]
    tl.store(pointers(base, locate(at, access), access), value, inside(at, plan, access))


@jit
def issue_loads(access: tl.constexpr) -> None:
    """Keep the assembler from waiting for each single-element load of a transpose before it issues the next."""
    if access.flipped and access.vector == 1:
        tl.debug_barrier()
