"""The kernels of `index_add` that write its output. `plan` is a `Merge`.

The operands of its tiles are: 0 the output, 1 the source, 2 the input, 3 the slots of spilled sums, and for
`add_by_source` 4, the source again, read in place.
"""

import triton.language as tl

from stridewatch_kernels.shared.device.addressing import below, offsets, program
from stridewatch_kernels.shared.device.gather import fetch, lookup, positions, reach, read_index, refuse
from stridewatch_kernels.shared.device.numbers import narrow, unpack_scalar, widen
from stridewatch_kernels.shared.device.tiles import inside, load, locate, place, pointers, store
from stridewatch_kernels.shared.launch import jit


@jit
def add_by_target(
    out: tl.tensor, x: tl.tensor, source: tl.tensor, work: tl.tensor, scalar: tl.int64, plan: tl.constexpr
) -> None:
    """Write every element of the output once, reading the sources that the inverted index lists for it."""
    for turn in range(plan.gather.strip):
        _add_tile(out, x, source, work, scalar, program(plan.gather.tiling.wide) * plan.gather.strip + turn, plan)


@jit
def _add_tile(
    out: tl.tensor,
    x: tl.tensor,
    source: tl.tensor,
    work: tl.tensor,
    scalar: tl.tensor,
    tile: tl.tensor,
    plan: tl.constexpr,
) -> None:
    dtype: tl.constexpr = out.dtype.element_ty
    gather: tl.constexpr = plan.gather
    tables: tl.constexpr = plan.tables
    at = place(tile, gather.tiling)
    target, live = positions(at, gather)
    name = lookup(work, target, live, gather)
    if tables.bucket:
        depth = tl.load(work + tables.depths + offsets(tile, gather.tiling.cols.tile))
    else:
        head = lookup(work, tables.heads + target, live, gather)
    old = load(x, at, gather.tiling, gather.tiling.operands[2])
    total = _whole(fetch(source, at, gather, gather.tiling.operands[1], name - 1, name > 0), dtype, gather.tiling)
    if not tables.bucket:
        total, depth = _add_lists(total, source, work, at, head, plan)
    elif depth > 0:
        total = _add_group_lists(total, source, work, at, depth, plan)
    if depth >= tables.chain:
        total += _spilled(total, work, at, lookup(work, tables.slots + target, live, gather), plan)
    old = widen(old, dtype)
    new = tl.where(name > 0, old + total * unpack_scalar(scalar, dtype), old)  # alpha may be infinite
    store(out, at, gather.tiling, narrow(new, dtype))


@jit
def _whole(value: tl.tensor, dtype: tl.constexpr, tiling: tl.constexpr) -> tl.tensor:
    """Start a sum. A broadcast operand's tile may lack a side."""
    return tl.broadcast_to(widen(value, dtype), (tiling.rows.block, tiling.cols.block))


@jit
def _add_lists(
    total: tl.tensor, source: tl.tensor, work: tl.tensor, at: tl.tuple, name: tl.tensor, plan: tl.constexpr
) -> tl.tuple:
    """Follow each target's list to its end. Also returns the length of the longest."""
    depth = 0
    while tl.max(name) > 0:
        following = tl.load(work + plan.tables.links - 1 + name, name > 0, 0)
        addend = fetch(source, at, plan.gather, plan.gather.tiling.operands[1], name - 1, name > 0)
        total += widen(addend, source.dtype.element_ty)
        name = following
        depth += 1
    return total, depth


@jit
def _add_group_lists(
    total: tl.tensor, source: tl.tensor, work: tl.tensor, at: tl.tuple, depth: tl.tensor, plan: tl.constexpr
) -> tl.tensor:
    """Follow one list for each group of neighbouring columns, which one thread holds.

    Most targets have no list, and a step costs the same whether or not a lane has work. Sharing makes steps cheaper.
    """
    tiling: tl.constexpr = plan.gather.tiling
    access: tl.constexpr = tiling.operands[1]
    size: tl.constexpr = plan.tables.group
    groups: tl.constexpr = tiling.cols.block // size
    group = offsets(at[0], tiling.cols.tile) * groups + tl.arange(0, groups)[None, :, None]
    heads = tl.max_contiguous(tl.multiple_of(work + plan.tables.heads + group, (1, 1, 1)), (1, 2, 1))
    entry = tl.load(heads, group * size < tiling.cols.count, 0)
    lines, exists = (source + locate(at, access))[:, :, None], inside(at, tiling, access)[:, :, None]
    member = tl.arange(0, size)[None, None, :]
    sums = tl.reshape(total, (total.shape[0], groups, size))
    while depth > 0:
        position, live = (entry.to(tl.uint32) // size).to(group.dtype) - 1, entry > 0
        links = tl.max_contiguous(tl.multiple_of(work + plan.tables.links + position, (1, 1, 1)), (1, 2, 1))
        following = tl.load(links, live, 0)
        addends = tl.max_contiguous(tl.multiple_of(lines + position * access.step, (1, 1, 1)), (1, 2, 1))
        addend = tl.load(addends, live & exists, 0)
        sums = tl.where((entry & (size - 1)) == member, sums + widen(addend, source.dtype.element_ty), sums)
        entry = following
        depth -= 1
    return tl.reshape(sums, total.shape)


@jit
def _spilled(like: tl.tensor, work: tl.tensor, at: tl.tuple, slot: tl.tensor, plan: tl.constexpr) -> tl.tensor:
    sums = (work + plan.tables.sums).to(tl.pointer_type(like.dtype), bitcast=True)
    return fetch(sums, at, plan.gather, plan.gather.tiling.operands[3], slot - 1, slot > 0)


@jit
def add_by_source(
    out: tl.tensor,
    x: tl.tensor,
    source: tl.tensor,
    index: tl.tensor,
    work: tl.tensor,
    scalar: tl.int64,
    plan: tl.constexpr,
) -> None:
    """Write only the slices that the index names. A target's first source does so for all of them."""
    dtype: tl.constexpr = out.dtype.element_ty
    gather: tl.constexpr = plan.gather
    tiling: tl.constexpr = gather.tiling
    at = place(program(tiling.wide), tiling)
    position, live = positions(at, gather)
    target = read_index(index, position, live, plan.index_stride, gather)
    live &= below(target, plan.tables.targets)
    total = load(source, at, tiling, tiling.operands[4])
    old = fetch(x, at, gather, tiling.operands[2], target, live)
    head = tl.load(work + plan.tables.heads + target, live, 0)
    live &= tl.load(work + target, live, 0) == position + 1
    total, depth = _add_lists(_whole(total, dtype, tiling), source, work, at, tl.where(live, head, 0), plan)
    if depth >= plan.tables.chain:
        total += _spilled(total, work, at, tl.load(work + plan.tables.slots + target, live, 0), plan)
    value = narrow(widen(old, dtype) + total * unpack_scalar(scalar, dtype), dtype)
    access: tl.constexpr = tiling.operands[0]
    where = tl.broadcast_to(pointers(out, reach(at, access, target), access), value.shape)
    tl.store(where, value, live & inside(at, tiling, access))


@jit
def copy_untouched(out: tl.tensor, x: tl.tensor, work: tl.tensor, plan: tl.constexpr) -> None:
    """Write the slices that `add_by_source` leaves."""
    tiling: tl.constexpr = plan.gather.tiling
    at = place(program(tiling.wide), tiling)
    target, live = positions(at, plan.gather)
    live = (lookup(work, target, live, plan.gather) == 0) & inside(at, tiling, tiling.operands[0])
    where, live = tl.broadcast(pointers(x, locate(at, tiling.operands[2]), tiling.operands[2]), live)
    tl.store(pointers(out, locate(at, tiling.operands[0]), tiling.operands[0]), tl.load(where, live), live)


@jit
def add_atomically(out: tl.tensor, source: tl.tensor, index: tl.tensor, scalar: tl.int64, plan: tl.constexpr) -> None:
    """Add in place with no inverted index. `plan` is a `Scatter`, whose operands are the output and the source."""
    tiling: tl.constexpr = plan.gather.tiling
    access: tl.constexpr = tiling.operands[0]
    at = place(program(tiling.wide), tiling)
    position, exists = positions(at, plan.gather)
    target = read_index(index, position, exists, plan.index_stride, plan.gather)
    good = below(target, plan.targets)
    dtype: tl.constexpr = out.dtype.element_ty
    value = widen(load(source, at, tiling, tiling.operands[1]), dtype) * unpack_scalar(scalar, dtype)
    live = exists & good & inside(at, tiling, access)
    where = pointers(out, reach(at, access, target), access)
    shape: tl.constexpr = (tiling.rows.block, tiling.cols.block)
    where, value, live = tl.broadcast_to(where, shape), tl.broadcast_to(value, shape), tl.broadcast_to(live, shape)
    tl.atomic_add(where, value, live, sem="relaxed")
    refuse(exists & ~good)
