"""The kernels of `softmax`. A line's summary is its maximum, and the sum of its exponentials below that."""

import triton.language as tl

from stridewatch_kernels.shared.device.lines import padded, read, write
from stridewatch_kernels.shared.device.summaries import add, summarise_and_finish
from stridewatch_kernels.shared.launch import jit

_NEVER = tl.constexpr(float("-inf"))


@jit
def softmax_forward(out: tl.tensor, x: tl.tensor, work: tl.tensor, arrivals: tl.tensor, plan: tl.constexpr) -> None:
    summarise_and_finish((out, x), work, arrivals, plan, _fetch, _summarise, _merge, _finish)


@jit
def _exp(x: tl.tensor) -> tl.tensor:
    """`tl.exp` spends three more instructions an element on results below 2^-126."""
    return tl.exp2(x * 1.4426950408889634)


@jit
def _fetch(tensors: tl.tuple, at: tl.tuple, plan: tl.constexpr, policy: tl.constexpr) -> tl.tensor:
    return padded(read(tensors[1], at, plan, 1, tensors[0].dtype.element_ty, policy), at, plan, _NEVER)


@jit
def _highest(x: tl.tensor, axis: tl.constexpr) -> tl.tensor:
    """0 for a stretch that is all masked out, whose exponentials must sum to 0 and not to NaN."""
    highest = tl.max(x, axis)
    return tl.where(highest == _NEVER, 0, highest)


@jit
def _summarise(x: tl.tensor, at: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    highest = _highest(x, 0)
    return highest, tl.sum(_exp(x - highest[None, :]), 0)


@jit
def _merge(summaries: tl.tuple, axis: tl.constexpr) -> tl.tuple:
    highs, sums = summaries
    highs = tl.where(sums == 0, _NEVER, highs)
    highest = _highest(highs, axis)
    return highest, tl.sum(sums * _exp(highs - tl.expand_dims(highest, axis)), axis)


@jit
def _finish(tensors: tl.tuple, x: tl.tensor, summary: tl.tuple, at: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    highest, total = summary
    write(tensors[0], at, plan, _exp(x - highest[None, :]) * (1 / total)[None, :])
    return summary


@jit
def softmax_backward(
    out: tl.tensor, grad: tl.tensor, y: tl.tensor, work: tl.tensor, arrivals: tl.tensor, plan: tl.constexpr
) -> None:
    """Here the summary is the sum of `grad * y`."""
    summarise_and_finish((out, grad, y), work, arrivals, plan, _fetch_both, _dot, add, _finish_gradient)


@jit
def _fetch_both(tensors: tl.tuple, at: tl.tuple, plan: tl.constexpr, policy: tl.constexpr) -> tl.tuple:
    dtype: tl.constexpr = tensors[0].dtype.element_ty
    return read(tensors[1], at, plan, 1, dtype, policy), read(tensors[2], at, plan, 2, dtype, policy)


@jit
def _dot(values: tl.tuple, at: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    return (tl.sum(padded(values[0] * values[1], at, plan, 0), 0),)


@jit
def _finish_gradient(tensors: tl.tuple, values: tl.tuple, dot: tl.tuple, at: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    grad, y = values
    write(tensors[0], at, plan, y * (grad - dot[0][None, :]))
    return dot
