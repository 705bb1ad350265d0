"""The launch plans of `index_select`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd, prod

from stridewatch_kernels.plans.geometry import (
    INT32_ROOM,
    SECTOR_BYTES,
    WARP,
    Operand,
    ceil_div,
    ceil_pow2,
    extent,
    floor_pow2,
)
from stridewatch_kernels.plans.indexed import (
    RESIDENT_BYTES,
    GatherPlan,
    Problem,
    gather,
    problem,
    slab_cut,
    through_index,
)
from stridewatch_kernels.plans.tiling import Cut


@dataclass(frozen=True)
class Selection(GatherPlan):
    slices: int  # the input's extent along the indexed dim
    index_stride: int
    window: int = 0  # if not 0, whole lines of the input, padded to this length, are staged in shared memory
    window_vector: int = 1


@dataclass(frozen=True)
class Shortening:
    """A first pass that halves a long int64 index, which every line of the output would read again."""

    count: int
    stride: int
    slices: int
    block: int = 512
    warps: int = 4

    @property
    def programs(self) -> int:
        return ceil_div(self.count, self.block)


def plan_select(
    shape: Sequence[int], dim: int, slices: int, out: Operand, x: Operand, index: Operand
) -> tuple[Shortening | None, Selection]:
    """`shape` is the output's, and `slices` the input's extent along `dim`."""
    operands = [out, through_index(x, dim, slices)]
    task, count = problem(shape, dim, operands, index), shape[dim]
    if not task.along_index(1):
        cut = slab_cut(task, [1], 8192)
        return None, Selection(gather(task, cut), slices, index.strides[0])
    if index.itemsize == 8 and count >= 8192 and prod(shape) >= 128 * count and slices < INT32_ROOM:
        return Shortening(count, index.strides[0], slices), _by_element(
            problem(shape, dim, operands, Operand((1,), 4)), 1
        )
    return None, _by_element(task, index.strides[0])


def _by_element(task: Problem, index_stride: int) -> Selection:
    """For an index that picks single elements. Each sector of a line should leave the L2 cache only once."""
    x, size = task.operands[1], task.itemsize
    along, others = task.lines(0)
    if not task.along_index(0):
        cut = Cut(along, others, 2048, min(SECTOR_BYTES // size, 16), 32, "rows").fitted()
        return Selection(gather(task, cut, strip=extent(others) >= 128 * cut.block_cols), x.slices, index_stride)
    window, count = ceil_pow2(x.slices), ceil_pow2(extent(along))
    dense = extent(along) * SECTOR_BYTES >= task.line_bytes
    if dense and x.step == 1 and window >= WARP and window * size <= RESIDENT_BYTES and window <= 65536:
        lines = max(8192 // size // max(window, count), 1)
        cut = Cut(others, along, lines, min(count, 32768 if size < 4 else 16384), 1, "cols").fitted()
        elements = cut.block_rows * max(window, 2 * cut.block_cols)
        cut = Cut(others, along, cut.block_rows, cut.block_cols, min(floor_pow2(elements // 512), 32), "cols")
        vector = gcd(x.vector, x.slices, *(dim.strides[1] for dim in others))
        return Selection(gather(task, cut), x.slices, index_stride, window, vector)
    if dense and task.line_bytes > RESIDENT_BYTES // 2 and extent(others) >= 128:
        return Selection(
            gather(task, Cut(others, along, 1, 16384, 32, "cols").fitted(), strip=True), x.slices, index_stride
        )
    return Selection(gather(task, Cut(others, along, 1, 1024, 4, "cols").fitted()), x.slices, index_stride)
