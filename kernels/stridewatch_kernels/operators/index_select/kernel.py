"""The kernel of `index_select`. `plan` is a `Selection`."""

import triton.language as tl

from stridewatch_kernels.shared.device.addressing import below, program
from stridewatch_kernels.shared.device.gather import fetch, positions, read_index, refuse
from stridewatch_kernels.shared.device.tiles import inside, locate, place, store
from stridewatch_kernels.shared.launch import jit


@jit
def select(out: tl.tensor, x: tl.tensor, index: tl.tensor, plan: tl.constexpr) -> None:
    for turn in range(plan.gather.strip):
        _select_tile(out, x, index, program(plan.gather.tiling.wide) * plan.gather.strip + turn, plan)


@jit
def _select_tile(out: tl.tensor, x: tl.tensor, index: tl.tensor, tile: tl.tensor, plan: tl.constexpr) -> None:
    gather: tl.constexpr = plan.gather
    at = place(tile, gather.tiling)
    if plan.window:
        lines = _load_lines(x, at, 0, plan)
    position, live = positions(at, gather)
    which = read_index(index, position, live, plan.index_stride, gather)
    good = below(which, plan.slices)
    if plan.window:
        spot = which.to(tl.int32)
        value = _pick(lines, spot, plan)
        for start in tl.range(plan.window, plan.slices, plan.window, loop_unroll_factor=1):
            value = tl.where(spot >= start, _pick(_load_lines(x, at, start, plan), spot, plan), value)
    else:
        value = fetch(x, at, gather, gather.tiling.operands[1], which, live & good)
    store(out, at, gather.tiling, value)
    refuse(live & ~good)


@jit
def _load_lines(x: tl.tensor, at: tl.tuple, first: tl.tensor, plan: tl.constexpr) -> tl.tensor:
    """A window of each of the tile's lines of the input, as one flat list."""
    access: tl.constexpr = plan.gather.tiling.operands[1]
    start, live = locate(at, access), inside(at, plan.gather.tiling, access)
    along = (first + tl.arange(0, plan.window)[None, :]).to(start.dtype)
    where = start + along
    where = tl.max_contiguous(tl.multiple_of(where, (1, plan.window_vector)), (1, plan.window_vector))
    lines = tl.load(x + where, live & (along < plan.slices))
    return tl.reshape(lines, (lines.numel,))


@jit
def _pick(lines: tl.tensor, which: tl.tensor, plan: tl.constexpr) -> tl.tensor:
    """On a flat list, a gather goes through shared memory."""
    start = tl.arange(0, lines.numel // plan.window) * plan.window
    spot = start[:, None] + (which & (plan.window - 1))
    return tl.reshape(tl.gather(lines, tl.reshape(spot, (spot.numel,)), 0), spot.shape)


@jit
def shorten(short: tl.tensor, index: tl.tensor, plan: tl.constexpr) -> None:
    """Copy an index to int32, with -1 for any that is out of range. `plan` is a `Shortening`."""
    position = program(True) * plan.block + tl.arange(0, plan.block)
    value = tl.load(index + position * plan.stride, position < plan.count)
    tl.store(short + position, tl.where(below(value, plan.slices), value, -1).to(tl.int32), position < plan.count)
