"""`index_select`: the slices of a tensor that an index names."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

import stridewatch_kernels
from stridewatch_kernels.device.index_select import select, shorten
from stridewatch_kernels.device.launch import Launch
from stridewatch_kernels.ops import arguments, bounds
from stridewatch_kernels.ops.arguments import CACHED_PLANS, Signature, signature, words
from stridewatch_kernels.plans.index_select import plan_select


def index_select(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Select as `torch.index_select` does. See `check_indices` for an index out of range, whose slice is zeros."""
    x, index = arguments.plain("input", input), arguments.index_vector(index)
    dim, count = arguments.wrap_dim(dim, x.dim()), index.numel()
    arguments.require_one_device(x, index)
    if arguments.tracked(x, out):
        return arguments.differentiate(_IndexSelect, out, x, dim, index)
    if not x.dim() and count != 1:
        raise RuntimeError(f"an index into a 0-dim tensor can have only 1 value, got {count}")
    if x.dim() and count and not x.shape[dim]:
        raise RuntimeError(f"cannot select from dim {dim}, which is empty")
    shape = [count if axis == dim else size for axis, size in enumerate(x.shape)]
    if out is None:
        out = x.new_empty(shape)
    else:
        arguments.require_dtype("out", out, x)
        arguments.require_apart(out, x, index)
        arguments.prepare_out(out, shape, x)
    if out.numel():
        _run(words(out if shape else out[None]), words(x if shape else x[None]), dim, index)
    return out


def _run(out: Tensor, x: Tensor, dim: int, index: Tensor) -> None:
    first, launch = _launches(signature(out), signature(x), dim, signature(index))
    flag = bounds.flag_for(x.device)
    if first is not None:
        short = torch.empty(index.shape, dtype=torch.int32, device=x.device)
        first(short, index)
        index = short
    launch(out, x, index, flag)
    bounds.report_if_finished(x.device)


@lru_cache(CACHED_PLANS)
def _launches(out: Signature, x: Signature, dim: int, index: Signature) -> tuple[Launch | None, Launch]:
    shortening, selection = plan_select(out.shape, dim, x.shape[dim], out.operand(), x.operand(), index.operand())
    return None if shortening is None else Launch(shorten, shortening, x.device), Launch(select, selection, x.device)


class _IndexSelect(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dim: int, index: Tensor) -> Tensor:
        ctx.shape, ctx.dim = x.shape, dim
        ctx.save_for_backward(index)
        return index_select(x, dim, index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        zeros = grad.new_zeros(()).expand(ctx.shape)
        return stridewatch_kernels.index_add(zeros, ctx.dim, ctx.saved_tensors[0], grad), None, None
