"""What the entry points of the operators that work along a dim share."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from stridewatch_kernels.shared import arguments
from stridewatch_kernels.shared.arguments import CACHED_PLANS, Signature, signature
from stridewatch_kernels.shared.device.numbers import ARITHMETIC
from stridewatch_kernels.shared.launch import Launch, card_of
from stridewatch_kernels.shared.plans.geometry import Operand, broadcast_strides
from stridewatch_kernels.shared.plans.line_cuts import Job
from stridewatch_kernels.shared.plans.lines import plan_lines

Axes = tuple[int, ...] | range


def accumulator(dtype: torch.dtype) -> torch.dtype:
    """The dtype that a kernel's `widen` gives."""
    return dtype if dtype.itemsize >= 4 else torch.float32 if dtype.is_floating_point else torch.int32


def as_result(name: str, x: Tensor, dtype: torch.dtype) -> Tensor:
    """torch converts the input to the result's dtype first. Where that loses nothing, the kernel does it."""
    if dtype not in ARITHMETIC and not dtype.is_complex:
        raise NotImplementedError(f"{name} is not implemented for {dtype}")
    if x.dtype == dtype:
        return x
    widens = x.dtype in ARITHMETIC and dtype in ARITHMETIC and x.is_floating_point() == dtype.is_floating_point
    return x if widens and x.itemsize < dtype.itemsize else x.to(dtype)


def total_dtype(x: Tensor, dtype: torch.dtype | None, out: Tensor | None) -> torch.dtype:
    """The dtype of a sum or a cumulative sum."""
    if dtype is None and out is not None:
        return arguments.plain("out", out).dtype
    return dtype or (x.dtype if x.is_floating_point() or x.is_complex() else torch.int64)


def result_for(x: Tensor, shape: Sequence[int], dtype: torch.dtype, out: Tensor | None) -> Tensor:
    """A new contiguous result, as torch's is, or the caller's `out`."""
    if out is None:
        return x.new_empty(shape, dtype=dtype)
    if arguments.plain("out", out).dtype != dtype:
        raise RuntimeError(f"out must have the result's dtype, {dtype}, not {out.dtype}")
    if not (arguments.same_view(out, x) and out.shape == tuple(shape)):
        arguments.require_apart(out, x)
    arguments.prepare_out(out, shape, x)
    return out


def as_pairs(tensor: Tensor) -> Tensor:
    """Sums of complex numbers are sums of their two parts, which become a last dim."""
    return torch.view_as_real(tensor if tensor.dim() else tensor[None]) if tensor.is_complex() else tensor


def operand_of(tensor: Signature | None, shape: Sequence[int]) -> Operand:
    if tensor is None:
        return Operand((0,) * len(shape), 1)
    return tensor.operand(broadcast_strides(tensor.shape, tensor.strides, shape))


def run(kernel: Any, job: Job, axes: Axes, tensors: Sequence[Tensor | None], *scalars: int) -> None:
    """Launch a kernel built on `summarise_and_finish`. The output comes first, and the others broadcast to it."""
    out = tensors[0]
    assert out is not None
    if not out.numel():
        return
    launch = _launch(kernel, job, axes, *(None if tensor is None else signature(tensor) for tensor in tensors))
    plan, work, arrivals = launch.plan, None, None
    if plan.splits > 1:
        work = out.new_empty(2 * plan.chunks * job.summary * plan.cols.block, dtype=accumulator(out.dtype))
        arrivals = out.new_zeros(plan.groups, dtype=torch.int32)
    launch(*tensors, *scalars, work, arrivals)


@lru_cache(CACHED_PLANS)
def _launch(kernel: Any, job: Job, axes: Axes, out: Signature, *others: Signature | None) -> Launch:
    operands = [operand_of(tensor, out.shape) for tensor in (out, *others)]
    return Launch(kernel, plan_lines(job, out.shape, axes, operands, card_of(out.device)), out.device)
