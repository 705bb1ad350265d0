"""The kernels of `permute`: one for a `Packing`, and one for a `Tiling`."""

import triton.language as tl

from stridewatch_kernels.shared.device.addressing import offsets, program, quotient
from stridewatch_kernels.shared.device.tiles import issue_loads, load, place, store
from stridewatch_kernels.shared.launch import jit


@jit
def _reach(base: tl.tensor, box: tl.tensor, side: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The pointers of a box in one operand's order, and which of them exist."""
    position = tl.arange(0, side.lanes)
    live = position < side.count
    if side.pitch != side.run:
        live &= position - quotient(position, side.pitch) * side.pitch < side.run
    for number in tl.static_range(len(side.edges)):
        live &= _before_edge(position, box, side.edges[number], side.count)
    where = offsets(position.to(box.dtype), side.inner) + offsets(box, side.origin)
    where = tl.max_contiguous(tl.multiple_of(where, side.vector), side.vector)
    return base + where, tl.max_constancy(live, side.vector)


@jit
def _before_edge(position: tl.tensor, box: tl.tensor, edge: tl.constexpr, count: tl.constexpr) -> tl.tensor:
    if edge.period < count:
        position -= quotient(position, edge.period) * edge.period
    return position < (edge.size - offsets(box, edge.origin)) * edge.stride


@jit
def packed_copy(out: tl.tensor, x: tl.tensor, plan: tl.constexpr) -> None:
    box = program(plan.wide)
    source, present = _reach(x, box, plan.read)
    values = tl.load(source, present)
    tl.debug_barrier()  # keeps the assembler from waiting for each load before it issues the next
    # On a flat list, a gather goes through shared memory.
    order = offsets(tl.arange(0, plan.write.lanes), plan.shuffle) & (plan.read.lanes - 1)
    target, wanted = _reach(out, box, plan.write)
    tl.store(target, tl.gather(values, order, 0), wanted)


@jit
def tiled_copy(out: tl.tensor, x: tl.tensor, plan: tl.constexpr) -> None:
    at = place(program(plan.wide), plan)
    value = load(x, at, plan, plan.operands[1])
    issue_loads(plan.operands[1])
    store(out, at, plan, value)
