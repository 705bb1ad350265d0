"""The launch plans of `index_select`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd, prod

from stridewatch_kernels.shared.plans.card import Card
from stridewatch_kernels.shared.plans.geometry import (
    INT32_ROOM,
    SECTOR_BYTES,
    WARP,
    Operand,
    ceil_div,
    ceil_pow2,
    extent,
    floor_pow2,
)
from stridewatch_kernels.shared.plans.indexed import (
    GatherPlan,
    Problem,
    gather,
    problem,
    slab_cut,
    through_index,
)
from stridewatch_kernels.shared.plans.tiling import Cut


@dataclass(frozen=True)
class Selection(GatherPlan):
    slices: int  # the input's extent along the indexed dim
    index_stride: int
    window: int = 0  # if not 0, the input's lines pass through shared memory, this many elements at a time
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
    shape: Sequence[int], dim: int, slices: int, out: Operand, x: Operand, index: Operand, card: Card
) -> tuple[Shortening | None, Selection]:
    """`shape` is the output's, and `slices` the input's extent along `dim`."""
    operands = [out, through_index(x, dim, slices)]
    task, count = problem(shape, dim, operands, index), shape[dim]
    if not task.along_index(1):
        cut = slab_cut(task, [1], 8192)
        return None, Selection(gather(task, cut), slices, index.strides[0])
    if index.itemsize == 8 and count >= 8192 and prod(shape) >= 128 * count and slices < INT32_ROOM:
        shortened = problem(shape, dim, operands, Operand((1,), 4))
        return Shortening(count, index.strides[0], slices), _by_element(shortened, 1, card)
    return None, _by_element(task, index.strides[0], card)


def _by_element(task: Problem, index_stride: int, card: Card) -> Selection:
    """For an index that picks single elements. Each sector of a line should leave the L2 cache only once."""
    x, size = task.operands[1], task.itemsize
    along, others = task.lines(0)
    if not task.along_index(0):
        width = min(SECTOR_BYTES // size, 16)
        length = min(max(floor_pow2(extent(task.dims) // width // (2 * card.wave)), 128), 2048)
        cut = Cut(along, others, length, width, min(length // WARP, 32), "rows").fitted()
        strip = length == 2048 and extent(others) >= card.wave * cut.block_cols
        return Selection(gather(task, cut, strip), x.slices, index_stride)
    dense = extent(along) * SECTOR_BYTES >= task.line_bytes
    if dense and x.step == 1 and WARP <= x.slices <= 3 * card.resident_bytes // max(size, 2):
        return _windowed(task, index_stride, card)
    return Selection(gather(task, Cut(others, along, 1, 1024, 4, "cols").fitted()), x.slices, index_stride)


def _windowed(task: Problem, index_stride: int, card: Card) -> Selection:
    """Shared memory serves scattered reads several times as fast as L1. Registers bound a window and a tile."""
    x, size = task.operands[1], task.itemsize
    along, others = task.lines(0)
    window = min(ceil_pow2(x.slices), card.resident_bytes // max(size, 2))
    width = min(ceil_pow2(extent(along)), card.resident_bytes // 2 // max(size, 2 if window >= x.slices else 4))
    height = min(max(8192 // size // max(window, width), 1), ceil_pow2(extent(others)))
    vector = gcd(x.vector, x.slices, *(dim.strides[1] for dim in others))
    warps = min(floor_pow2(height * max(window, 2 * width) // (512 if vector > 1 else 256)), 32)
    tiles = gather(task, Cut(others, along, height, width, warps, "cols"))
    return Selection(tiles, x.slices, index_stride, window, vector)
