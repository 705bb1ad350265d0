"""The kernel of `cumsum`. A tile starts from the sum of all that comes before it in its lines."""

import triton.language as tl

from stridewatch_kernels.shared.device.lines import padded, read, write
from stridewatch_kernels.shared.device.summaries import add, summarise_and_finish
from stridewatch_kernels.shared.launch import jit


@jit
def scan(out: tl.tensor, x: tl.tensor, work: tl.tensor, arrivals: tl.tensor, plan: tl.constexpr) -> None:
    summarise_and_finish((out, x), work, arrivals, plan, _fetch, _summarise, add, _finish)


@jit
def _fetch(tensors: tl.tuple, at: tl.tuple, plan: tl.constexpr, policy: tl.constexpr) -> tl.tensor:
    return padded(read(tensors[1], at, plan, 1, tensors[0].dtype.element_ty, policy), at, plan, 0)


@jit
def _summarise(x: tl.tensor, at: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    return (tl.sum(x, 0),)


@jit
def _finish(tensors: tl.tuple, x: tl.tensor, before: tl.tuple, at: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    sums = _scan_folded(x, before[0], plan) if plan.fold > 1 else tl.cumsum(x, 0) + before[0][None, :]
    write(tensors[0], at, plan, sums)
    return (before[0] + tl.sum(x, 0),)


@jit
def _scan_folded(x: tl.tensor, before: tl.tensor, plan: tl.constexpr) -> tl.tensor:
    """Each thread scans the consecutive rows that it holds, so only their totals pass between threads."""
    stacked: tl.constexpr = plan.rows.block // plan.fold
    held = tl.reshape(x, (plan.fold, stacked, plan.cols.block))
    start = before[None, :]
    if stacked > 1:
        # Shifted rather than subtracted, which would lose small terms beside a large one and make NaN of infinity.
        rank = tl.broadcast_to(tl.arange(0, stacked)[:, None], (stacked, plan.cols.block))
        earlier = tl.gather(tl.sum(held, 0), tl.maximum(rank - 1, 0), 0)
        start += tl.cumsum(tl.where(rank > 0, earlier, 0), 0)
    return tl.reshape(tl.cumsum(held, 0) + start[None, :, :], x.shape)
