"""`layer_norm` over the last dims of a tensor, wherever those lie in memory."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from stridewatch_kernels.operators.layer_norm.kernel import affine_gradients, input_gradient, normalise
from stridewatch_kernels.operators.sum.entry import sum_into
from stridewatch_kernels.shared import along, arguments
from stridewatch_kernels.shared.arguments import CACHED_PLANS, Signature, signature
from stridewatch_kernels.shared.device.numbers import ARITHMETIC, scalar_bits
from stridewatch_kernels.shared.launch import Launch, card_of
from stridewatch_kernels.shared.plans.line_cuts import Job
from stridewatch_kernels.shared.plans.lines import plan_lines

_FORWARD = Job("rescale", summary=3)
_BACKWARD = Job("rescale", summary=2, inputs=2)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Return `torch.nn.functional.layer_norm(input, normalized_shape, weight, bias, eps)`."""
    x, shape = arguments.plain("input", input), tuple(normalized_shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise RuntimeError(f"normalized_shape is {shape}, which must be the last dims of the input, {tuple(x.shape)}")
    if x.dtype not in ARITHMETIC or not x.is_floating_point():
        raise NotImplementedError(f"layer_norm is not implemented for {x.dtype}")
    weight, bias = _parameter("weight", weight, x, shape), _parameter("bias", bias, x, shape)
    axes = range(x.dim() - len(shape), x.dim())
    if arguments.tracked(x, weight, bias):
        return arguments.differentiate(_LayerNorm, None, x, weight, bias, axes, eps)
    return _forward(x, weight, bias, axes, eps)


def _parameter(name: str, given: Tensor | None, x: Tensor, shape: tuple[int, ...]) -> Tensor | None:
    if given is None:
        return None
    given = arguments.plain(name, given)
    arguments.require_one_device(x, given)
    if given.shape != shape:
        raise RuntimeError(f"{name} has shape {tuple(given.shape)}, which must be normalized_shape, {shape}")
    if given.dtype not in (x.dtype, along.accumulator(x.dtype)):
        raise RuntimeError(
            f"{name} ({given.dtype}) must have the input's dtype ({x.dtype}), or float32 for a half type"
        )
    return given


def _forward(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    axes: range,
    eps: float,
    statistics: Sequence[Tensor | None] = (None, None),
) -> Tensor:
    out = x.new_empty(x.shape)
    along.run(normalise, _FORWARD, axes, (out, x, weight, bias, *statistics), scalar_bits(eps, x.dtype))
    return out


def _affine_gradients(axes: range, dtype: torch.dtype, x: Tensor, *others: Tensor) -> Tensor:
    """The gradients of the weight and the bias, stacked."""
    shape = x.shape[axes.start :]
    if not x.numel():
        return x.new_zeros((2, *shape), dtype=dtype)
    launch = _affine_launch(axes, *map(signature, (x, *others)))
    partial = x.new_empty((launch.plan.splits, 2, *shape), dtype=along.accumulator(x.dtype))
    launch(partial, x, *others)
    out = x.new_empty((1, 2, *shape), dtype=dtype)
    sum_into(out, partial, (0,))
    return out[0]


@lru_cache(CACHED_PLANS)
def _affine_launch(axes: range, x: Signature, *others: Signature) -> Launch:
    partial = arguments.fresh(x.shape[axes.start :], along.accumulator(x.dtype), x.device)
    operands = [along.operand_of(tensor, x.shape) for tensor in (partial, x, *others)]
    plan = plan_lines(Job("total", inputs=2), x.shape, range(axes.start), operands, card_of(x.device))
    return Launch(affine_gradients, plan, x.device)


class _LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor | None, bias: Tensor | None, axes: range, eps: float) -> Tensor:
        shape = (*x.shape[: axes.start], *(1 for _ in axes))
        statistics = [x.new_empty(shape, dtype=along.accumulator(x.dtype)) for _ in range(2)]
        ctx.axes = axes
        ctx.save_for_backward(x, weight, bias, *statistics)
        return _forward(x, weight, bias, axes, eps, statistics)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias, mean, scale = ctx.saved_tensors
        grad, wanted = arguments.plain("grad", grad), ctx.needs_input_grad[:3]
        if torch.is_grad_enabled():  # the gradient is to be differentiated in its turn, which torch's kernel can be
            shape = x.shape[ctx.axes.start :]
            shares = torch.ops.aten.native_layer_norm_backward(grad, x, shape, mean, scale, weight, bias, wanted)
            return *shares, None, None
        for_x = for_weight = for_bias = None
        if wanted[0]:
            for_x = x.new_empty(x.shape)
            along.run(input_gradient, _BACKWARD, ctx.axes, (for_x, x, grad, mean, scale, weight))
        if wanted[1] or wanted[2]:
            dtype = x.dtype if all(one is None or one.dtype == x.dtype for one in (weight, bias)) else mean.dtype
            for_weight, for_bias = _affine_gradients(ctx.axes, dtype, x, grad, mean, scale)
        return for_x, for_weight if wanted[1] else None, for_bias if wanted[2] else None, None, None
