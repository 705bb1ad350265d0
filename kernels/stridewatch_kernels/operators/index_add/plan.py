"""The launch plans of `index_add`. Which kernels run depends on which operands are fastest along the indexed dim."""

from dataclasses import dataclass, replace
from math import prod

from stridewatch_kernels.operators.index_add.inversion_plan import Inversion, Tables, lay_out, plan_inversion
from stridewatch_kernels.shared.plans.card import Card
from stridewatch_kernels.shared.plans.geometry import (
    INT32_ROOM,
    SECTOR_BYTES,
    WARP,
    Operand,
    ceil_pow2,
    dense_strides,
    extent,
)
from stridewatch_kernels.shared.plans.indexed import (
    Gather,
    GatherPlan,
    Problem,
    gather,
    problem,
    slab_cut,
    through_index,
)
from stridewatch_kernels.shared.plans.tiling import Cut

_TABLE = Operand((1,), 4)
SMALL = 2**18  # elements; up to here the inversion's fixed cost is more than atomics take


@dataclass(frozen=True)
class Addition:
    """The arguments of one call. `shape` is the output's, and `sources` the length of the index."""

    shape: tuple[int, ...]
    dim: int
    sources: int
    out: Operand
    x: Operand
    source: Operand
    index: Operand
    card: Card
    in_place: bool
    boolean: bool = False

    @property
    def targets(self) -> int:
        return self.shape[self.dim]

    @property
    def source_shape(self) -> tuple[int, ...]:
        return (*self.shape[: self.dim], self.sources, *self.shape[self.dim + 1 :])

    @property
    def slice(self) -> int:
        return prod(self.shape) // self.targets


@dataclass(frozen=True)
class Merge(GatherPlan):
    tables: Tables
    index_stride: int = 1


@dataclass(frozen=True)
class Scatter(GatherPlan):
    targets: int
    index_stride: int


@dataclass(frozen=True)
class AddPlan:
    """The steps of one call, in the order that they run."""

    copy: bool = False  # copy the input to the output; the later steps then work in place
    widened: bool = False  # likewise, but to a contiguous 4-byte temporary, which is rounded to the output at the end
    atomically: Scatter | None = None
    inversion: Inversion | None = None
    by_target: Merge | None = None
    by_source: Merge | None = None
    untouched: Merge | None = None


def plan_add(call: Addition) -> AddPlan:
    task, size = _over_targets(call), call.out.itemsize
    out_along, source_along, x_along = (task.along_index(number) for number in range(3))
    # Where slices are tiny, the tables would be more to move than the tensors.
    tiny = call.slice <= (SECTOR_BYTES // size if size >= 4 else 4)
    if (tiny or max(call.targets, call.sources) * call.slice <= SMALL) and not call.boolean:
        if size >= 4:
            return replace(_atomically(call), copy=not call.in_place)
        return replace(_atomically(replace(call, out=Operand(dense_strides(call.shape), 4))), widened=True)
    if call.in_place:
        dense = call.sources * 2 * SECTOR_BYTES >= call.targets * size
        if (out_along and dense) or (size < 4 and call.sources >= call.targets):
            return _by_target(call, task)
        return _atomically(call) if size >= 4 else _by_source(call)
    if source_along and not out_along and not x_along:
        plan = _by_source(call)
        assert plan.inversion is not None
        return replace(plan, untouched=Merge(gather(task, slab_cut(task, [2], 4096)), plan.inversion.tables))
    # With the input across the source's lines, one pass would have to hold a sector's worth of those in L1.
    too_long = not x_along and bool(task.order(2)) and call.sources * SECTOR_BYTES > call.card.resident_bytes
    if source_along and (too_long or not out_along):
        return replace(plan_add(replace(call, x=call.out, in_place=True)), copy=True)
    return _by_target(call, task)


def _slots(call: Addition) -> Operand:
    """The overflow sums: one contiguous slice for each slot."""
    within = dense_strides([1 if axis == call.dim else size for axis, size in enumerate(call.shape)])
    strides = tuple(call.slice if axis == call.dim else stride for axis, stride in enumerate(within))
    return Operand(strides, max(call.out.itemsize, 4), step=call.slice, slices=1)


def _over_targets(call: Addition) -> Problem:
    operands = [call.out, through_index(call.source, call.dim, call.sources), call.x, _slots(call)]
    return problem(call.shape, call.dim, operands, _TABLE)


def _finish(call: Addition, tiles: Gather, tables: Tables) -> tuple[Inversion, Merge]:
    stride = call.index.strides[0]
    tiling = replace(tiles.tiling, wide=tiles.tiling.wide or tables.size >= INT32_ROOM)
    inversion = plan_inversion(tables, call.source_shape, call.dim, call.source, stride)
    return inversion, Merge(replace(tiles, tiling=tiling), tables, stride)


def _by_target(call: Addition, task: Problem) -> AddPlan:
    group, bucket = 1, 0
    if task.along_index(0) and task.along_index(1):
        tiles = _by_element(task, call.card)
        vector, block = tiles.tiling.operands[-1].vector, tiles.tiling.cols.block
        if block > vector and call.sources * vector < INT32_ROOM:
            group, bucket = vector, block
    else:
        tiles = gather(task, slab_cut(task, [1, 2], 4096))
    inversion, merge = _finish(
        call, tiles, lay_out(call.targets, call.sources, call.slice, task.itemsize, group, bucket)
    )
    return AddPlan(inversion=inversion, by_target=merge)


def _by_element(task: Problem, card: Card) -> Gather:
    """For an index that picks single elements. A program keeps a line or two of the source in its L1 cache.

    The longer the lines, the more warps a program has, so that fewer programs share a multiprocessor's cache.
    """
    along, others = task.lines(2)
    if task.order(2) and not task.along_index(2):
        return gather(task, Cut(others, along, min(SECTOR_BYTES // task.itemsize, 16), 1024, 8, "cols").fitted())
    lines = 2 if 2 * task.line_bytes <= card.resident_bytes else 1
    held = lines * task.line_bytes
    warps = min(max(ceil_pow2(held // 1024), 4), 32)
    length = warps * WARP * (8 if 2 * held > card.resident_bytes and task.itemsize < 8 else 4)
    cut = Cut(others, along, lines, length, warps, "cols", policies=("", "", "evict_first")).fitted()
    return gather(task, cut, strip=extent(others) >= card.wave * cut.block_rows and held <= 2 * card.resident_bytes)


def _by_source(call: Addition) -> AddPlan:
    out, x = (through_index(operand, call.dim, call.targets) for operand in (call.out, call.x))
    operands = [out, through_index(call.source, call.dim, call.sources), x, _slots(call), call.source]
    task = problem(call.source_shape, call.dim, operands, call.index)
    cut = slab_cut(task, [1, 2], 4096)
    tiles = gather(task, replace(cut, order="rows") if task.along_index(1) else cut)
    inversion, merge = _finish(call, tiles, lay_out(call.targets, call.sources, call.slice, task.itemsize))
    return AddPlan(inversion=inversion, by_source=merge)


def _atomically(call: Addition) -> AddPlan:
    operands = [through_index(call.out, call.dim, call.targets), call.source]
    task = problem(call.source_shape, call.dim, operands, call.index)
    return AddPlan(atomically=Scatter(gather(task, slab_cut(task, [1], 4096)), call.targets, call.index.strides[0]))
