"""Tiles for the operators that take an index.

Operand 0 is the output and operand 1 the one whose slices are picked. The last operand is no tensor: its offset is
the position along the indexed dim. Block sizes come from sweeps on an H100.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stridewatch_kernels.shared.plans.geometry import (
    VECTOR_BYTES,
    Dim,
    Operand,
    ceil_div,
    extent,
    fastest_first,
    simplify,
    without,
)
from stridewatch_kernels.shared.plans.tiling import Cut, Tiling, snug, tile


@dataclass(frozen=True)
class Problem:
    dims: Sequence[Dim]
    operands: Sequence[Operand]

    @property
    def indexed(self) -> Dim | None:
        """None where the indexed dim has an extent of 1."""
        return next((dim for dim in self.dims if dim.strides[-1]), None)

    @property
    def itemsize(self) -> int:
        return self.operands[0].itemsize

    @property
    def line_bytes(self) -> int:
        """The size of one line of operand 1 along the indexed dim."""
        return self.operands[1].slices * self.itemsize

    def order(self, operand: int) -> list[Dim]:
        """The dims that an operand steps along, fastest first."""
        return [dim for dim in fastest_first(self.dims, operand) if dim.strides[operand]]

    def along_index(self, operand: int) -> bool:
        """Whether an operand's neighbouring elements belong to different indices."""
        return self.order(operand)[:1] == [self.indexed]

    def lines(self, operand: int) -> tuple[list[Dim], list[Dim]]:
        """The indexed dim, and all the others in an operand's order."""
        along = [dim for dim in self.dims if dim == self.indexed]
        return along, without(fastest_first(self.dims, operand), along)


@dataclass(frozen=True)
class Gather:
    tiling: Tiling
    scattered: bool  # whether each lane reads operand 1 through an index of its own
    strip: int  # consecutive tiles that one program does, so that what they read stays in its L1 cache


@dataclass(frozen=True)
class GatherPlan:
    gather: Gather

    @property
    def programs(self) -> int:
        return self.gather.tiling.programs // self.gather.strip

    @property
    def warps(self) -> int:
        return self.gather.tiling.warps


def problem(shape: Sequence[int], dim: int, operands: Sequence[Operand], table: Operand) -> Problem:
    """`table` is the vector that is read by position along the indexed dim."""
    strides = tuple(int(axis == dim) for axis in range(len(shape)))
    position = Operand(strides, table.itemsize, table.aligned and table.strides == (1,))
    return Problem(simplify(shape, [*operands, position]), [*operands, position])


def through_index(operand: Operand, dim: int, slices: int) -> Operand:
    return replace(operand, step=operand.strides[dim], slices=slices)


def gather(task: Problem, cut: Cut, strip: bool = False) -> Gather:
    """With `strip`, a program does every tile along the side that the cut's order names."""
    tiling = tile(task.dims, task.operands, cut, task.indexed)
    out, picked, *_, position = tiling.operands
    lanes = cut.rows if picked.flipped else cut.cols
    scattered = list(lanes[:1]) == [task.indexed] and task.operands[1].slices > 0 and not task.operands[0].slices
    # Operands that move as many elements a thread share one register layout, and need no trip through shared memory.
    vector = min(out.vector, position.vector) if scattered and not picked.flipped else 0
    accesses = [
        replace(one, vector=min(one.vector, vector)) if vector and not one.flipped else one for one in tiling.operands
    ]
    accesses[-1] = replace(position, vector=vector or 1)
    side = tiling.rows if cut.order == "rows" else tiling.cols
    return Gather(
        replace(tiling, operands=tuple(accesses)), scattered, ceil_div(side.count, side.block) if strip else 1
    )


def slab_cut(task: Problem, inputs: Sequence[int], area_bytes: int) -> Cut:
    """For an index that picks whole runs of memory. Tiles transpose if one of `inputs` disagrees with the output."""
    dims, size = task.dims, task.itemsize
    crossing = next((task.order(number) for number in inputs if dims and dims[0] in task.order(number)[1:]), None)
    cols = list(dims[:1])
    for dim in dims[1:]:
        if task.indexed in (dim, dims[0]) or (crossing and dim == crossing[0]):
            break
        cols.append(dim)
    rows: list[Dim] = []
    for dim in without(crossing or dims, cols):
        if extent(rows) < 1024:
            rows.append(dim)
    if not crossing:
        if extent(cols) * size % VECTOR_BYTES:  # single elements move, and every cut splits a sector
            return Cut(rows, cols, 1, 1024, 4, "cols").fitted()
        block = snug(extent(cols), min(area_bytes // size, 2048))
        return Cut(rows, cols, area_bytes // size // block, block, 4, "cols").fitted()
    # A tile takes as long as its most repeated index, so it spans few of them.
    if task.indexed in cols:
        return Cut(rows, cols, 64, max(64 // size, 16), 4 if size < 4 else 2, "cols").fitted()
    return Cut(rows, cols, 32 if task.indexed in rows else 64, 64, 4, "cols").fitted()
