"""The first kernel of `index_add`: list the sources of each target. `plan` is an `Inversion`.

A target's first source goes in a plain table, and its next few in a linked list. Any more are summed here, with
atomics, into a slot of scratch memory. That bounds the time that a much repeated index can take.
"""

import triton.language as tl

from stridewatch_kernels.shared.device.addressing import below, offsets, program
from stridewatch_kernels.shared.device.gather import refuse
from stridewatch_kernels.shared.device.numbers import widen
from stridewatch_kernels.shared.launch import jit


@jit
def invert(work: tl.tensor, index: tl.tensor, source: tl.tensor, plan: tl.constexpr) -> None:
    tables: tl.constexpr = plan.tables
    position = program(plan.wide) * plan.block + tl.arange(0, plan.block)
    exists = position < plan.sources
    target = tl.load(index + position.to(tl.int64) * plan.index_stride, exists, 0)
    good = below(target, tables.targets)
    target, live = target.to(position.dtype), exists & good
    # Whoever takes the table's entry deals with the source that it displaced, so a unique index costs one atomic.
    name = tl.where(live, tl.atomic_xchg(work + target, position.to(tl.int32) + 1, live, sem="relaxed"), 0)
    rank = tl.where(name > 0, tl.atomic_add(work + tables.counts + target, 1, name > 0, sem="relaxed") + 1, 0)
    _link(work, target, name, rank, tables)
    refuse(exists & ~good)
    if tables.links > tables.sums and tl.max(rank) > tables.chain:
        _spill(work, source, name.to(position.dtype) - 1, _claim_slots(work, target, rank, tables), plan)


@jit
def _link(work: tl.tensor, target: tl.tensor, name: tl.tensor, rank: tl.tensor, tables: tl.constexpr) -> None:
    """Push sources onto their group's list. An entry also says which of the group's targets it belongs to."""
    listed, group = (rank > 0) & (rank <= tables.chain), target // tables.group
    entry = name * tables.group + (target % tables.group).to(tl.int32)
    following = tl.atomic_xchg(work + tables.heads + group, entry, listed, sem="relaxed")
    if tables.group > 1:
        rank = tl.atomic_add(work + tables.lengths + group, 1, listed, sem="relaxed") + 1
    tl.store(work + tables.links - 1 + name, following, listed)
    if tables.bucket:
        tl.atomic_max(work + tables.depths + target // tables.bucket, rank, listed, sem="relaxed")


@jit
def _claim_slots(work: tl.tensor, target: tl.tensor, rank: tl.tensor, tables: tl.constexpr) -> tl.tensor:
    """The slot, counted from 1, of each source that its target's list has no room for. 0 for the others.

    The first such source opens the slot and the rest wait for it. They cannot wait for ever: the opener has drawn its
    rank, so it is already running, and it opens the slot before it waits for anything itself.
    """
    opens, spilled = rank == tables.chain + 1, rank > tables.chain
    slot = tl.zeros_like(rank)
    opened = tl.atomic_add(work + tables.opened + slot, 1, opens, sem="relaxed")
    tl.atomic_xchg(work + tables.slots + target, opened + 1, opens, sem="relaxed")
    while tl.max((spilled & (slot == 0)).to(tl.int32)) > 0:
        # Not a load: threads that hold copies of one element would each make their own, and could disagree.
        slot = tl.where(spilled, tl.atomic_or(work + tables.slots + target, 0, spilled, sem="relaxed"), 0)
    return slot


@jit
def _spill(work: tl.tensor, source: tl.tensor, position: tl.tensor, slot: tl.tensor, plan: tl.constexpr) -> None:
    """Add sources to their slots. Where a block's all go to one slot, they are summed first."""
    size: tl.constexpr = plan.tables.slice
    highest = tl.max(slot)
    shared = tl.min(tl.where(slot > 0, slot, highest)) == highest
    for start in range(0, size, plan.block_across):
        across = (start + tl.arange(0, plan.block_across)).to(position.dtype)
        live = (slot > 0)[:, None] & (across < size)[None, :]
        where = position[:, None] * plan.step + offsets(across, plan.across)[None, :]
        addend = widen(tl.load(source + where, live, 0), source.dtype.element_ty)
        sums = (work + plan.tables.sums).to(tl.pointer_type(addend.dtype), bitcast=True)
        if shared:
            line = (highest - 1).to(position.dtype) * size + across
            tl.atomic_add(sums + line, tl.sum(addend, 0), across < size, sem="relaxed")
        else:
            lines = (slot - 1).to(position.dtype)[:, None] * size + across[None, :]
            tl.atomic_add(sums + lines, addend, live, sem="relaxed")
