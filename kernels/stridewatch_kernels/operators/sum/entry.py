"""`sum` along any dims."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from stridewatch_kernels.operators.sum.kernel import sum_chunks
from stridewatch_kernels.shared import along, arguments
from stridewatch_kernels.shared.along import Axes
from stridewatch_kernels.shared.arguments import CACHED_PLANS, Signature, signature
from stridewatch_kernels.shared.launch import Launch, card_of
from stridewatch_kernels.shared.plans.line_cuts import Job
from stridewatch_kernels.shared.plans.lines import plan_lines


def sum(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return `torch.sum(input, dim, keepdim, dtype=dtype)`."""
    x = arguments.plain("input", input)
    dtype = along.total_dtype(x, dtype, out)
    x = along.as_result("sum", x, dtype)
    axes, kept, dropped = _shapes(x.shape, *(() if dim is None else dim if isinstance(dim, Sequence) else (dim,)))
    if arguments.tracked(x, out):
        return arguments.differentiate(_Sum, out, x, axes, kept, keepdim, dtype)
    out = along.result_for(x, kept if keepdim else dropped, dtype, out)
    if x.numel():
        sum_into(along.as_pairs(out.view(kept)), along.as_pairs(x), axes)
    else:
        out.zero_()
    return out


def sum_into(out: Tensor, x: Tensor, axes: Axes) -> None:
    """`out` has an extent of 1 along `axes`. Split lines leave partial sums, which are summed in their turn."""
    launch = _launch(signature(out), signature(x), axes)
    if launch.plan.splits == 1:
        launch(out, x)
    else:
        partial = x.new_empty((launch.plan.splits, *out.shape), dtype=along.accumulator(out.dtype))
        launch(partial, x)
        sum_into(out[None], partial, (0,))


@lru_cache(CACHED_PLANS, typed=True)
def _shapes(shape: Sequence[int], *dims: int) -> tuple[Axes, tuple[int, ...], tuple[int, ...]]:
    """The dims that are summed, and the result's shape with and without them."""
    axes = tuple(arguments.wrap_dim(dim, len(shape)) for dim in dims) or tuple(range(len(shape)))
    if len(set(axes)) < len(axes):
        raise RuntimeError(f"a dim appears more than once in {dims}")
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return axes, kept, tuple(size for axis, size in enumerate(shape) if axis not in axes)


@lru_cache(CACHED_PLANS)
def _launch(out: Signature, x: Signature, axes: Axes) -> Launch:
    for target in (out, arguments.fresh(out.shape, along.accumulator(out.dtype), out.device)):
        operands = [along.operand_of(tensor, x.shape) for tensor in (target, x)]
        if (plan := plan_lines(Job("total"), x.shape, axes, operands, card_of(x.device))).splits == 1:
            break
    return Launch(sum_chunks, plan, x.device)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, axes: Axes, kept: tuple[int, ...], keepdim: bool, dtype: torch.dtype) -> Tensor:
        ctx.shape, ctx.kept, ctx.dtype = x.shape, kept, x.dtype
        return sum(x, axes, keepdim, dtype=dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return grad.to(ctx.dtype).view(ctx.kept).expand(ctx.shape), None, None, None, None
