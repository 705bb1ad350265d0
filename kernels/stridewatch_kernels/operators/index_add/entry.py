"""`index_add`: slices of a source added to the slices of a tensor that an index names."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Number
from typing import Any

import torch
from torch import Tensor

from stridewatch_kernels.operators.index_add.inversion_kernel import invert
from stridewatch_kernels.operators.index_add.kernel import add_atomically, add_by_source, add_by_target, copy_untouched
from stridewatch_kernels.operators.index_add.plan import Addition, plan_add
from stridewatch_kernels.operators.index_select.entry import index_select
from stridewatch_kernels.operators.mul.entry import convert_into, mul
from stridewatch_kernels.operators.permute.entry import copy_into
from stridewatch_kernels.shared import arguments, bounds
from stridewatch_kernels.shared.arguments import CACHED_PLANS, Signature, signature
from stridewatch_kernels.shared.device.numbers import ARITHMETIC, scalar_bits
from stridewatch_kernels.shared.launch import Launch, card_of
from stridewatch_kernels.shared.plans.geometry import INT32_ROOM


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: complex = 1, out: Tensor | None = None
) -> Tensor:
    """Add as `torch.index_add` does."""
    x, source = arguments.plain("input", input), arguments.plain("source", source)
    dim, index, alpha = arguments.wrap_dim(dim, x.dim()), arguments.index_vector(index), _number(alpha, x.dtype)
    _require_matching(x, dim, index, source)
    if arguments.tracked(x, source, out):
        return arguments.differentiate(_IndexAdd, out, x, dim, index, source, alpha, False)
    if out is None:
        result, in_place = x.new_empty(x.shape), False
    else:
        arguments.require_dtype("out", out, x)
        arguments.prepare_out(out, x.shape, x)
        result, in_place = out, arguments.same_view(out, x)
        arguments.require_apart(out, index, source, *([] if in_place else [x]))
    if source.numel():
        _add(result, x, dim, index, source, alpha, in_place)
    elif not in_place:
        copy_into(result, x)
    return result


def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: complex = 1) -> Tensor:
    """Add in place, as `Tensor.index_add_` does."""
    if not arguments.tracked(input, source):
        return index_add(input, dim, index, source, alpha=alpha, out=input)
    if input.is_leaf and input.requires_grad:
        raise RuntimeError("a leaf Variable that requires grad is being used in an in-place operation")
    return arguments.differentiate(_IndexAdd, None, input, dim, index, source, alpha, True)


def _number(alpha: Any, dtype: torch.dtype) -> complex:
    if isinstance(alpha, Tensor) and not alpha.dim():
        alpha = alpha.item()
    if not isinstance(alpha, int | float | Number):
        raise TypeError(f"alpha must be a number, not {type(alpha).__name__}")
    value: complex = alpha  # type: ignore[assignment]
    if value.imag and not dtype.is_complex:
        raise RuntimeError(f"alpha {value} cannot be converted to {dtype}")
    return value


def _require_matching(x: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    arguments.require_one_device(x, index, source)
    arguments.require_dtype("source", source, x)
    if x.dtype not in ARITHMETIC and not x.is_complex():
        raise NotImplementedError(f"index_add is not implemented for {x.dtype}")
    shape, given, count = x.shape, source.shape, index.numel()
    if len(shape) != len(given) or shape[:dim] != given[:dim] or shape[dim + 1 :] != given[dim + 1 :]:
        raise RuntimeError(f"source has shape {tuple(given)}, which must match {tuple(shape)} outside dim {dim}")
    if count != (given[dim] if given else 1):
        raise RuntimeError(f"the index has {count} values, but source has shape {tuple(given)} and dim is {dim}")
    if count and shape and not shape[dim]:
        raise IndexError(f"index out of range: dim {dim} is empty")
    if count >= INT32_ROOM:
        raise NotImplementedError(f"index_add takes under {INT32_ROOM:,} indices a call, got {count:,}")


@dataclass(frozen=True)
class _Steps:
    """An `AddPlan`, ready to launch."""

    copy: bool
    widened: bool
    atomically: Launch | None
    inversion: Launch | None
    by_target: Launch | None
    by_source: Launch | None
    untouched: Launch | None


def _add(out: Tensor, x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: complex, in_place: bool) -> None:
    if not x.dim():
        out, x, source = out[None], x[None], source[None]
    if x.is_complex():
        if alpha.imag:
            source, alpha = mul(source, alpha), 1
        out, x, source = map(torch.view_as_real, (out, x, source))
    steps = _steps(signature(out), signature(x), dim, signature(index), signature(source), in_place)
    scalar = scalar_bits(alpha, x.dtype)
    bounds.check_if_interpreted(index, x.shape[dim])
    if steps.copy:
        copy_into(out, x)
        x = out
    if steps.atomically and steps.widened:
        total = x.new_empty(x.shape, dtype=torch.float32 if x.is_floating_point() else torch.int32)
        convert_into(total, x)
        steps.atomically(total, source, index, scalar)
        convert_into(out, total)
    elif steps.atomically:
        steps.atomically(out, source, index, scalar)
    if steps.inversion:
        tables = steps.inversion.plan.tables
        work = torch.empty(tables.size, dtype=torch.int32, device=x.device)
        work[: tables.links].zero_()
        steps.inversion(work, index, source)
        if steps.by_target:
            steps.by_target(out, x, source, work, scalar)
        if steps.by_source:
            steps.by_source(out, x, source, index, work, scalar)
        if steps.untouched:
            steps.untouched(out, x, work)


@lru_cache(CACHED_PLANS)
def _steps(out: Signature, x: Signature, dim: int, index: Signature, source: Signature, in_place: bool) -> _Steps:
    def bind(kernel: Any, step: object) -> Launch | None:
        return None if step is None else Launch(kernel, step, x.device)

    operands = out.operand(), x.operand(), source.operand(), index.operand(), card_of(x.device)
    plan = plan_add(Addition(tuple(x.shape), dim, source.shape[dim], *operands, in_place, x.dtype == torch.bool))
    return _Steps(
        plan.copy,
        plan.widened,
        bind(add_atomically, plan.atomically),
        bind(invert, plan.inversion),
        bind(add_by_target, plan.by_target),
        bind(add_by_source, plan.by_source),
        bind(copy_untouched, plan.untouched),
    )


class _IndexAdd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: complex, in_place: bool) -> Tensor:
        result = index_add(x, dim, index, source, alpha=alpha, out=x if in_place else None)
        ctx.dim, ctx.alpha = dim, alpha
        ctx.save_for_backward(index)
        if in_place:
            ctx.mark_dirty(x)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        share = None
        if ctx.needs_input_grad[3]:
            share = index_select(grad, ctx.dim, ctx.saved_tensors[0])
            share = share if ctx.alpha == 1 else mul(share, ctx.alpha.conjugate())
        return grad, None, None, share, None, None
