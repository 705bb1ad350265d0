"""Which tiles suit an elementwise operator, given how its operands lie.

Block sizes come from sweeps on an H100, over aligned shapes and random odd ones of rank 2 to 6. What those showed:
reads want pieces of 256 bytes; a 32-byte sector that two programs each write a part of is very costly; and few
bytes a thread beat many, because the tiles in flight then lie closer together.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import gcd

from stridewatch_kernels.shared.plans.card import Card
from stridewatch_kernels.shared.plans.geometry import (
    SECTOR_BYTES,
    VECTOR_BYTES,
    WARP,
    Dim,
    Operand,
    ceil_pow2,
    extent,
    fastest_first,
    without,
)
from stridewatch_kernels.shared.plans.tiling import Cut, snug

_TRANSPOSE_BLOCKS = {1: (256, 128), 2: (128, 128), 4: (64, 64), 8: (32, 32)}
SKEW_FROM = 100  # columns; on fewer, the extra tile that a skew needs costs more than it saves


def choose_cut(dims: Sequence[Dim], operands: Sequence[Operand], card: Card) -> Cut:
    size = max(operand.itemsize for operand in operands)
    if len(dims) < 2:
        return _flat(dims, size)
    # The input that matters is the largest one whose order is not the output's.
    inputs = sorted(range(1, len(operands)), key=lambda number: -extent(dim for dim in dims if dim.strides[number]))
    orders = [[dim for dim in fastest_first(dims, number) if dim.strides[number]] for number in inputs]
    for order in orders:
        if dims[0] in order[1:]:
            return _transpose(dims, order, size, all(_vectorizes(dims, operands, number) for number in inputs), card)
    for order in orders:
        if order and order[0] != dims[0] and dims[0].size >= WARP:  # one element serves a whole row
            block = snug(dims[0].size, 4096 // size)
            return Cut(dims[1:], dims[:1], 4096 // size // block, block, 4, "cols").fitted()
        if order[:1] == dims[:1] and order != [dim for dim in dims if dim in order]:
            return _shuffle_runs(dims, order, size)
    return _flat(dims, size)


def _flat(dims: Sequence[Dim], size: int) -> Cut:
    return Cut([], dims, 1, 2048 // size, 4).fitted()


def _vectorizes(dims: Sequence[Dim], operands: Sequence[Operand], number: int) -> bool:
    """Whether every line of an operand starts on a 16-byte boundary."""
    steps = gcd(*(dim.strides[number] for dim in dims if dim.strides[number] != 1))
    return operands[number].aligned and steps * operands[number].itemsize % VECTOR_BYTES == 0


def _transpose(dims: Sequence[Dim], order: Sequence[Dim], size: int, vectors: bool, card: Card) -> Cut:
    """For an input whose fastest dim is not the output's."""
    rows, cols = _groups(dims, order, size, 1)
    height, width = extent(rows), extent(cols)
    if _splits_sectors(dims, cols, size) and width >= SKEW_FROM and size > 1:
        block = snug(height, 128 if size == 2 else 64)
        area = 4096 if size < 8 and block * size == 256 else 2048
        # Reads that straddle two tiles are fetched twice unless both tiles run at about the same time.
        by_rows = width > 1024 * WARP and height // block < width // WARP
        cut = Cut(rows, cols, block, area // block, area // 512, "rows" if by_rows else "nearest", SECTOR_BYTES // size)
        return cut.fitted()
    if (height * size) % VECTOR_BYTES or (width * size) % VECTOR_BYTES:
        return Cut(rows, cols, 64, 128 if size < 4 else 64, 8).fitted()
    down, across = _TRANSPOSE_BLOCKS[size]
    if extent(dims) < 1.5 * card.processors * down * across:
        return Cut(rows, cols, down // 2, across // 2, 4 if vectors else 8).fitted()
    if size == 4 and extent(dims) <= card.processors * card.threads * 16:  # all tiles run at once
        return Cut(rows, cols, down, across, 8).fitted()
    if size == 4 and len(dims) > 3:  # neighbouring tiles lie far apart, so each writes longer pieces
        return Cut(rows, cols, down, 2 * across, 32).fitted()
    return Cut(rows, cols, down, across, 16).fitted()


def _shuffle_runs(dims: Sequence[Dim], order: Sequence[Dim], size: int) -> Cut:
    """For an input that shares the output's fastest dim, so that whole runs move and nothing is transposed."""
    run = dims[0].size * size
    rows, cols = _groups(dims, order[1:], size, dims[0].size)
    ragged = _splits_sectors(dims, cols, size)
    if run >= (256 if ragged else 2048) or not rows:
        return _flat(dims, size)
    if not ragged:
        block = min(max(ceil_pow2(512 // run), 4), 32)
        return Cut(rows, cols, block, 8192 // size // block, 16).fitted()
    block = min(max(ceil_pow2(256 // run), 4), 32)
    cut = Cut(rows, cols, block, max(1024 // block, 64), 4 if block <= 16 else 8).fitted()
    return replace(cut, skew=SECTOR_BYTES // size) if size > 1 and extent(cols) >= SKEW_FROM else cut


def _splits_sectors(dims: Sequence[Dim], cols: Sequence[Dim], size: int) -> bool:
    """Whether some row of the output starts inside a sector."""
    return size * gcd(*(dim.strides[0] for dim in without(dims, cols))) % SECTOR_BYTES != 0


def _groups(dims: Sequence[Dim], order: Sequence[Dim], size: int, run: int) -> tuple[list[Dim], list[Dim]]:
    """Rows from the input's order and columns from the output's. They grow in turn, each until it meets the other.

    Columns get first pick at each length, since a short written piece costs more than a short read one.
    """
    rows: list[Dim] = [] if not order or order[0] == dims[0] else [order[0]]
    cols = [dims[0]]
    for cols_bytes, rows_bytes in ((32, 96), (1024, 1024), (8192, 8192)):
        for group, other, source, enough in ((cols, rows, dims, cols_bytes), (rows, cols, order, rows_bytes // run)):
            while len(group) < len(source) and source[len(group)] not in other and extent(group) * size < enough:
                group.append(source[len(group)])
    return rows, cols
