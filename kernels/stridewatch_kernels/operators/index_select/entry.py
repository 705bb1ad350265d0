"""`index_select`: the slices of a tensor that an index names."""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

import stridewatch_kernels
from stridewatch_kernels.operators.index_select.kernel import select, shorten
from stridewatch_kernels.operators.index_select.plan import plan_select
from stridewatch_kernels.shared import arguments, bounds
from stridewatch_kernels.shared.arguments import CACHED_PLANS, Signature, halved, signature
from stridewatch_kernels.shared.launch import Launch, card_of


class _Steps(NamedTuple):
    shorten: Launch | None
    select: Launch


def index_select(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Select as `torch.index_select` does."""
    x, index = arguments.plain("input", input), arguments.index_vector(index)
    if arguments.tracked(x, out):
        return arguments.differentiate(_IndexSelect, out, x, dim, index)
    shape, steps = _prepare(signature(x), dim, signature(index))
    bounds.check_if_interpreted(index, x.size(dim) if x.dim() else 1)
    if out is None:
        out = x.new_empty(shape)
    else:
        arguments.require_dtype("out", out, x)
        arguments.require_apart(out, x, index)
        arguments.prepare_out(out, shape, x)
        steps = None
    if steps:
        _run(steps, out, x, index)
    elif out.numel():
        dim = arguments.wrap_dim(dim, x.dim())
        target, x = (halved(tensor if shape else tensor[None]) for tensor in (out, x))
        _run(_steps(signature(target), signature(x), dim, signature(index)), target, x, index)
    return out


@lru_cache(CACHED_PLANS, typed=True)
def _prepare(x: Signature, dim: int, index: Signature) -> tuple[tuple[int, ...], _Steps | None]:
    """The result's shape, and the steps that write a new one, unless it is empty, 0-dim or has 16-byte elements."""
    dim, count = arguments.wrap_dim(dim, len(x.shape)), index.shape[0]
    arguments.require_one_device(x, index)
    if not x.shape and count != 1:
        raise RuntimeError(f"an index into a 0-dim tensor can have only 1 value, got {count}")
    if x.shape and count and not x.shape[dim]:
        raise RuntimeError(f"cannot select from dim {dim}, which is empty")
    out = arguments.fresh([count if axis == dim else size for axis, size in enumerate(x.shape)], x.dtype, x.device)
    usual = out.shape and 0 not in out.shape and x.dtype.itemsize <= 8
    return out.shape, _steps(out, x, dim, index) if usual else None


@lru_cache(CACHED_PLANS)
def _steps(out: Signature, x: Signature, dim: int, index: Signature) -> _Steps:
    operands = out.operand(), x.operand(), index.operand()
    shortening, selection = plan_select(out.shape, dim, x.shape[dim], *operands, card_of(x.device))
    first = None if shortening is None else Launch(shorten, shortening, x.device)
    return _Steps(first, Launch(select, selection, x.device, raw=(0, 1)))


def _run(steps: _Steps, out: Tensor, x: Tensor, index: Tensor) -> None:
    if steps.shorten:
        short = torch.empty(index.shape, dtype=torch.int32, device=x.device)
        steps.shorten(short, index)
        index = short
    steps.select(out, x, index)


class _IndexSelect(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dim: int, index: Tensor) -> Tensor:
        ctx.shape, ctx.dim = x.shape, dim
        ctx.save_for_backward(index)
        return index_select(x, dim, index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        # The two operators are each other's gradient. Only index_add imports the other's folder.
        zeros = grad.new_zeros(()).expand(ctx.shape)
        return stridewatch_kernels.index_add(zeros, ctx.dim, ctx.saved_tensors[0], grad), None, None
