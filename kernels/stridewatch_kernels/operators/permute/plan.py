"""The launch plans of `permute`: tiles, or a `Packing` where the fastest dims are too short or odd to fill a tile.

A packing moves boxes of any extents. A program reads its box as one flat list in the input's order, reorders that in
shared memory, and writes it in the output's order. Only the list as a whole is padded to a power of two.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import gcd, prod

from stridewatch_kernels.shared.plans.card import Card
from stridewatch_kernels.shared.plans.cuts import SKEW_FROM, choose_cut
from stridewatch_kernels.shared.plans.geometry import (
    SECTOR_BYTES,
    VECTOR_BYTES,
    Dim,
    Operand,
    Walk,
    ceil_div,
    ceil_pow2,
    extent,
    fastest_first,
    needs_64_bits,
    simplify,
    walk,
)
from stridewatch_kernels.shared.plans.tiling import Tiling, tile

Box = Mapping[Dim, int]


@dataclass(frozen=True)
class Edge:
    """A dim that the last box along it does not fill."""

    size: int
    origin: Walk  # from a box's number to where it starts along the dim
    stride: int  # list positions for one step along the dim
    period: int  # list positions until the next dim steps


@dataclass(frozen=True)
class Side:
    """The box as a list in one operand's order."""

    count: int
    lanes: int  # the count, rounded up to a power of two
    run: int  # elements that follow one another in memory
    pitch: int  # list positions that a run takes up
    inner: Walk  # from a list position
    origin: Walk  # from a box's number
    edges: tuple[Edge, ...]
    vector: int


@dataclass(frozen=True)
class Packing:
    read: Side
    write: Side
    shuffle: Walk  # from a position in the written list to one in the read list
    programs: int
    warps: int
    wide: bool


def best_packing(dims: Sequence[Dim], operands: Sequence[Operand]) -> Packing:
    """The packing that wastes least. Operand 1 must have no stride of 0."""
    size = operands[0].itemsize
    options = [(4096, 4 if size < 4 else 8, 0.0), (8192, 8, 0.04)] if size < 8 else [(2048, 8, 0.0)]
    scored = [
        (_cost(packing, extent(dims), size) + handicap, packing)
        for lanes, warps, handicap in options
        for box in _boxes(dims, lanes)
        if (packing := pack(dims, operands, box, warps)).read.lanes <= lanes
    ]
    return min(scored, key=lambda entry: entry[0])[1]


def _cost(packing: Packing, elements: int, size: int) -> float:
    """Time over a plain copy's, roughly. The weights were read off sweeps of random odd shapes on an H100."""
    read, write = packing.read, packing.write
    whole_sectors = size * gcd(write.origin.step, write.run, *write.inner.strides[1:]) % SECTOR_BYTES == 0
    ends = 24 / (read.run * size) + (16 if whole_sectors else 90) / (write.run * size)
    idle = packing.programs * read.lanes / elements - 1
    return 1 + ends + 0.25 * idle + 0.1 / read.vector + 0.1 / write.vector


def _boxes(dims: Sequence[Dim], lanes: int) -> Iterator[Box]:
    """Boxes of at most `lanes` elements: for each length of written run, the longest read run that fits."""
    seen = set()
    for wanted in (int(2 ** (half / 2)) for half in range(6, 2 * lanes.bit_length() - 1)):
        for room in (lanes, lanes * 7 // 8, lanes // 2):  # the read list may need padding
            box = dict.fromkeys(dims, 1)
            _grow(box, dims, min(wanted, room))
            _grow(box, fastest_first(dims, 1), room)
            for unit in (1, 8, 32):
                even = {dim: n if n == dim.size or n < unit else n // unit * unit for dim, n in box.items()}
                if (key := tuple(even.values())) not in seen:
                    seen.add(key)
                    yield even


def _grow(box: dict[Dim, int], order: Sequence[Dim], room: int) -> None:
    for dim in order:
        box[dim] = min(dim.size, max(box[dim], room * box[dim] // prod(box.values())))
        if box[dim] < dim.size:
            return


def pack(dims: Sequence[Dim], operands: Sequence[Operand], box: Box, warps: int) -> Packing:
    # After the operands' strides, each dim of the grid has one for the box's origin along every dim.
    grid = [
        Dim(ceil_div(dim.size, box[dim]), tuple(box[dim] * n for n in (*dim.strides, *(dim == one for one in dims))))
        for dim in dims
    ]
    out, x = operands
    read, places = _side(dims, box, grid, 1, x.vector, pad_to=max(4 // x.itemsize, 1))
    # With more elements a thread, neighbouring lanes would read the same shared-memory banks.
    write, _ = _side(dims, box, grid, 0, min(out.vector, 8), pad_to=0)
    shuffle = walk([Dim(box[dim], (place,)) for dim in dims if (place := places.get(dim))], 0)
    return Packing(read, write, shuffle, extent(grid), warps, needs_64_bits(dims, operands))


def _side(
    dims: Sequence[Dim], box: Box, grid: Sequence[Dim], operand: int, vector: int, pad_to: int
) -> tuple[Side, dict[Dim, int]]:
    """Also returns each dim's stride in the list. With `pad_to`, runs start in different shared-memory banks."""
    order = [dim for dim in fastest_first(dims, operand) if box[dim] > 1]
    run, joined = 1, 0
    while joined < len(order) and order[joined].strides[operand] == run:
        dim = order[joined]
        vector = gcd(vector, run * (dim.size % box[dim]))
        run, joined = run * box[dim], joined + 1
        if box[dim] < dim.size:
            break
    origin, outer = walk(grid, operand), [Dim(box[dim], (dim.strides[operand],)) for dim in order[joined:]]
    vector = gcd(vector, run, origin.step, *(dim.strides[0] for dim in outer))
    unit = max(vector, pad_to)
    pitch = (ceil_div(run, unit) | 1) * unit if pad_to and joined and outer else run
    places, edges, count = {}, [], 1
    for number, dim in enumerate(order, 1):
        places[dim] = count
        count = pitch if number == joined else count * box[dim]
        if dim.size % box[dim]:
            edges.append(Edge(dim.size, walk(grid, 2 + dims.index(dim)), places[dim], count))
    inner = walk([Dim(pitch, (1,)), *outer], 0)
    return Side(count, ceil_pow2(count), run, pitch, inner, origin, tuple(edges), vector), places


def plan_copy(shape: Sequence[int], out: Operand, x: Operand, card: Card) -> Tiling | Packing:
    dims = simplify(shape, [out, x])
    cut = choose_cut(dims, [out, x], card)
    if extent(dims) * out.itemsize >= 1.25 * card.l2_bytes:
        # Written lines then leave L2 before read ones do, which streams 1 to 2% faster.
        cut = replace(cut, policies=("", "evict_last"))
    tiling = tile(dims, [out, x], cut)
    if not cut.rows or not all(dim.strides[1] for dim in dims) or extent(dims) < 4096:
        return tiling
    return _packing_if_better(dims, [out, x], tiling) or tiling


def _packing_if_better(dims: Sequence[Dim], operands: Sequence[Operand], tiling: Tiling) -> Packing | None:
    """A tile does badly where a side is short and no power of two, since it can then move only single elements."""
    size, height, width = operands[0].itemsize, tiling.rows.count, tiling.cols.count
    if not tiling.operands[1].flipped:
        return best_packing(dims, operands) if dims[0].size * size <= SECTOR_BYTES else None
    single_stores, single_loads = (access.vector * size < VECTOR_BYTES for access in tiling.operands)
    narrow = single_stores and width < SKEW_FROM and width != ceil_pow2(width)
    shallow = single_loads and size < 4 and height < 64 and height != ceil_pow2(height)
    if not (narrow or shallow or (size == 1 and single_stores)):
        return None
    packing = best_packing(dims, operands)
    long_runs = (packing.write if narrow else packing.read).run * size >= 1024
    both_short = size == 2 and (fastest_first(dims, 1)[0].size < 64 if narrow else height < 8)
    return packing if size == 1 or long_runs or both_short else None
