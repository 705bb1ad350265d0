"""Cutting a problem of any rank into two-dimensional tiles.

The dims fall into three groups: `cols` (the output's fastest), `rows` (an input's fastest) and the batch. A group is
flattened before it is cut, so that small or odd extents do not leave tiles half empty.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import gcd, inf
from typing import Literal

from stridewatch_kernels.shared.plans.geometry import (
    WARP,
    Dim,
    Operand,
    Walk,
    ceil_div,
    ceil_pow2,
    extent,
    needs_64_bits,
    walk,
    without,
)

Order = Literal["cols", "rows", "nearest"]


@dataclass(frozen=True)
class Cut:
    """What a planner decides. The rest of a Tiling follows from it."""

    rows: Sequence[Dim]
    cols: Sequence[Dim]
    block_rows: int
    block_cols: int
    warps: int
    order: Order = "nearest"  # which tile comes after which
    skew: int = 0
    policies: tuple[str, ...] = ()  # a cache eviction policy for each of the first operands

    def fitted(self) -> "Cut":
        """Give what a short side cannot use to the other, and drop the warps that would have nothing to do."""
        height, width = ceil_pow2(extent(self.rows)), ceil_pow2(extent(self.cols))
        area = self.block_rows * self.block_cols
        cols = min(area // min(self.block_rows, height), width)
        rows = min(area // cols, height)
        warps = max(self.warps * rows * cols // area, 1)
        return replace(self, block_rows=rows, block_cols=cols, warps=warps)


@dataclass(frozen=True)
class Axis:
    """One side of the tile."""

    count: int  # positions in the whole flattened group
    block: int  # positions in a tile
    tile: Walk  # from a tile's number to its place along this side
    ragged: bool  # whether some tile reaches past an end


@dataclass(frozen=True)
class Access:
    """How a tile reaches one operand."""

    rows: Walk
    cols: Walk
    batch: Walk  # from a tile's number
    step: int  # the stride that an index is multiplied by
    flipped: bool  # whether a warp's lanes run down the rows rather than along the columns
    vector: int  # elements moved by one instruction, in the direction of the lanes
    policy: str


@dataclass(frozen=True)
class Tiling:
    rows: Axis
    cols: Axis
    operands: tuple[Access, ...]
    programs: int  # one for each tile
    warps: int
    wide: bool  # whether offsets need 64 bits
    skew: int  # if not 0, each row's columns are moved so that its stores start on a multiple of this many elements


def tile(dims: Sequence[Dim], operands: Sequence[Operand], cut: Cut, indexed: Dim | None = None) -> Tiling:
    """`indexed` is the dim along which some operands are reached through an index."""
    others = [_fixed(dim, indexed, operands) for dim in without(dims, [*cut.rows, *cut.cols])]
    grid = _grid(others, len(operands), cut)
    height, width = extent(cut.rows), extent(cut.cols)
    rows, cols = ([_fixed(dim, indexed, operands) for dim in group] for group in (cut.rows, cut.cols))
    accesses = []
    for number, operand in enumerate(operands):
        down, across, batch = walk(rows, number), walk(cols, number), walk(grid, number)
        flipped = number > 0 and runs_down(cut.rows, cut.cols, number)
        along, other, block = (down, across, cut.block_rows) if flipped else (across, down, cut.block_cols)
        vector = gcd(widest_vector(operand, along, other), block, batch.step)
        policy = cut.policies[number] if number < len(cut.policies) else ""
        accesses.append(Access(down, across, batch, operand.step, flipped, 1 if cut.skew else vector, policy))
    return Tiling(
        rows=Axis(height, cut.block_rows, walk(grid, -2), height % cut.block_rows != 0),
        cols=Axis(width, cut.block_cols, walk(grid, -1), width % cut.block_cols != 0 or cut.skew > 0),
        operands=tuple(accesses),
        programs=extent(grid),
        warps=cut.warps,
        wide=needs_64_bits(dims, operands),
        skew=cut.skew,
    )


def snug(count: int, most: int) -> int:
    """The longest block that leaves at most a quarter of its lanes idle, if one of a warp's width or more does."""
    block = longest = min(ceil_pow2(count), most)
    while block >= WARP:
        if ceil_div(count, block) * block * 3 <= count * 4:
            return block
        block //= 2
    return longest


def _fixed(dim: Dim, indexed: Dim | None, operands: Sequence[Operand]) -> Dim:
    """The dim without the strides that an index stands in for."""
    if dim != indexed:
        return dim
    return Dim(dim.size, tuple(0 if one.slices else stride for one, stride in zip(operands, dim.strides, strict=True)))


def runs_down(rows: Sequence[Dim], cols: Sequence[Dim], operand: int) -> bool:
    """Whether an operand's first stride down the rows is shorter than its first along the columns."""
    down, across = (next((dim.strides[operand] for dim in side if dim.strides[operand]), inf) for side in (rows, cols))
    return down < across


def widest_vector(operand: Operand, along: Walk, other: Walk) -> int:
    return gcd(operand.vector, along.run, *along.strides[1:], other.step, operand.step)


def _grid(others: Sequence[Dim], count: int, cut: Cut) -> list[Dim]:
    """The dims that tile numbers run through, fastest first. Two more strides give a tile's row and its column."""
    zeros = (0,) * count
    down = Dim(ceil_div(extent(cut.rows), cut.block_rows), (*zeros, 1, 0))
    across = Dim(ceil_div(extent(cut.cols) + max(cut.skew - 1, 0), cut.block_cols), (*zeros, 0, 1))
    batch = [Dim(dim.size, (*dim.strides, 0, 0)) for dim in others]
    if cut.order in ("cols", "rows"):
        return [across, down, *batch] if cut.order == "cols" else [down, across, *batch]
    hops = [(across, _hop(cut.cols, cut.block_cols) or zeros), (down, _hop(cut.rows, cut.block_rows) or zeros)]
    hops += [(dim, dim.strides[:count]) for dim in batch]
    # Tiles that run at the same time then touch long stretches of every operand, which DRAM serves best.
    hops.sort(key=lambda entry: (min(filter(None, entry[1]), default=0), entry[1][0]))
    return [dim for dim, _ in hops]


def _hop(group: Sequence[Dim], block: int) -> tuple[int, ...]:
    """About how far one tile lies from the next along a side, in each operand."""
    for dim in group:
        if block < dim.size:
            return tuple(stride * block for stride in dim.strides)
        block = ceil_div(block, dim.size)
    return ()
