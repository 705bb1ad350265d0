"""The inverted index of `index_add`: how its tables lie in one buffer, and the launch that fills them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from stridewatch_kernels.shared.plans.geometry import (
    INT32_ROOM,
    Dim,
    Operand,
    Walk,
    ceil_div,
    ceil_pow2,
    floor_pow2,
    needs_64_bits,
    walk,
)

_FREE_TO_CLEAR_BYTES = 512 * 1024


@dataclass(frozen=True)
class Tables:
    """A target is a slice of the output. A source is named by its position plus 1, so that 0 means none."""

    targets: int
    slice: int  # elements in one slice
    chain: int  # the most sources, beside its first, that a target lists
    group: int  # neighbouring targets that share one list
    bucket: int  # if not 0, neighbouring targets that share one entry of `depths`
    # Where each table starts, in int32 words. The one at 0 holds each target's first source.
    heads: int  # the first entry of each group's list
    lengths: int  # of each group's list
    counts: int  # of each target's sources, less 1
    slots: int  # each target's place in `sums`, plus 1
    opened: int  # how many slots are in use
    depths: int  # the longest list in each bucket
    sums: int  # a slice for each target whose sources overflow its list
    links: int  # each source's successor in its list; all before this table starts as 0
    size: int


@dataclass(frozen=True)
class Inversion:
    tables: Tables
    sources: int
    index_stride: int
    step: int  # the source's stride along the indexed dim
    across: Walk  # from a position in a slice to its offset in the source
    block: int
    block_across: int
    wide: bool
    warps: int = 8

    @property
    def programs(self) -> int:
        return ceil_div(self.sources, self.block)


def lay_out(targets: int, sources: int, elements: int, itemsize: int, group: int = 1, bucket: int = 0) -> Tables:
    """Short lists are quicker to follow, but more targets can overflow them, and each such needs a cleared slot."""

    def sums(chain: int) -> int:
        return min(targets, sources // (chain + 2)) * elements * ceil_div(itemsize, 4)

    chain = next((chain for chain in (4, 8) if 4 * sums(chain) <= _FREE_TO_CLEAR_BYTES), 16)
    groups, buckets = ceil_div(targets, group), ceil_div(targets, bucket) if bucket else 0
    sizes = [targets, groups, groups if group > 1 else 0, targets, targets, 1, buckets, sums(chain), sources]
    return Tables(targets, elements, chain, group, bucket, *accumulate(ceil_div(size, 4) * 4 for size in sizes))


def plan_inversion(tables: Tables, shape: Sequence[int], dim: int, source: Operand, index_stride: int) -> Inversion:
    """`shape` is the source's. Blocks are short, so that many programs share the work of an overflow."""
    dims = [Dim(size, (stride,)) for size, stride in zip(shape, source.strides, strict=True)]
    block = min(max(floor_pow2(shape[dim] // 256), 2), 256)
    return Inversion(
        tables,
        sources=shape[dim],
        index_stride=index_stride,
        step=source.strides[dim],
        across=walk(reversed(dims[:dim] + dims[dim + 1 :]), 0),
        block=block,
        block_across=min(4096 // block, ceil_pow2(tables.slice)),
        wide=tables.size >= INT32_ROOM or needs_64_bits(dims, [source]),
    )
