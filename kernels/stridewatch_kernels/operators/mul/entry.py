"""`mul`: an elementwise product, with broadcasting and type promotion."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from stridewatch_kernels.operators.mul.kernel import Product, tiled_complex_mul, tiled_mul
from stridewatch_kernels.operators.mul.plan import broadcast_shape, plan_product, result_strides
from stridewatch_kernels.shared import arguments
from stridewatch_kernels.shared.arguments import CACHED_PLANS, Signature, signature
from stridewatch_kernels.shared.device.numbers import ARITHMETIC, scalar_bits
from stridewatch_kernels.shared.launch import Launch, card_of
from stridewatch_kernels.shared.plans.geometry import broadcast_strides

Factor = Tensor | complex


def mul(input: Factor, other: Factor, *, out: Tensor | None = None) -> Tensor:
    """Multiply as `torch.mul` does. The result's dims lie in the same order as torch's."""
    if not isinstance(input, Tensor) and not isinstance(other, Tensor):
        return torch.mul(input, other, out=out)
    if arguments.tracked(input, other, out):
        return arguments.differentiate(_Mul, out, input, other)
    dtype = torch.result_type(input, other)
    factors, number = _sort_factors(input, other)
    inputs = tuple(map(signature, factors))
    layout, launch = _prepare(inputs, dtype)
    if out is None:
        out = factors[0].new_empty_strided(layout.shape, layout.strides, dtype=dtype)
    else:
        _prepare_out(out, layout.shape, dtype, factors)
        launch = _launch(signature(out), inputs, dtype)
    if launch:
        launch(out, factors[0], factors[-1], 0 if number is None else scalar_bits(number, dtype))
    return out


def convert_into(out: Tensor, x: Tensor) -> None:
    """Copy between tensors of one shape and two real dtypes."""
    if launch := _launch(signature(out), (signature(x),), x.dtype):
        launch(out, x, x, scalar_bits(1, x.dtype))


def _sort_factors(input: Factor, other: Factor) -> tuple[list[Tensor], complex | None]:
    """The tensors, and the number if one factor is that. As in torch, a 0-dim CPU tensor can be a GPU's number."""
    if not isinstance(input, Tensor) or (input.is_cpu and not input.dim() and getattr(other, "is_cuda", False)):
        input, other = other, input
    left = arguments.plain("input", input)
    if not isinstance(other, Tensor):
        return [left], other
    if other.is_cpu and not other.dim() and left.is_cuda:
        return [left], other.item()
    arguments.require_one_device(left, other)
    return [left, arguments.plain("other", other)], None


def _prepare_out(out: Tensor, shape: Sequence[int], dtype: torch.dtype, factors: Sequence[Tensor]) -> None:
    if not torch.can_cast(dtype, arguments.plain("out", out).dtype):
        raise RuntimeError(f"result type {dtype} can't be cast to the desired output type {out.dtype}")
    if out.shape != tuple(shape) and any(out is factor for factor in factors):
        raise RuntimeError(f"output with shape {tuple(out.shape)} doesn't match the broadcast shape {tuple(shape)}")
    arguments.prepare_out(out, shape, factors[0])
    arguments.require_apart(out, *(factor for factor in factors if not arguments.same_view(factor, out)))


@lru_cache(CACHED_PLANS)
def _prepare(inputs: tuple[Signature, ...], dtype: torch.dtype) -> tuple[Signature, Launch | None]:
    """How a new result lies, and the launch that writes it."""
    shape = broadcast_shape([one.shape for one in inputs])
    strides = result_strides(shape, [broadcast_strides(one.shape, one.strides, shape) for one in inputs])
    out = arguments.fresh(shape, dtype, inputs[0].device, strides)
    return out, _launch(out, inputs, dtype)


@lru_cache(CACHED_PLANS)
def _launch(out: Signature, inputs: tuple[Signature, ...], dtype: torch.dtype) -> Launch | None:
    if 0 in out.shape:
        return None
    for used in (dtype, out.dtype, *(one.dtype for one in inputs)):
        if used not in ARITHMETIC and used != torch.complex64:
            raise NotImplementedError(f"mul is not implemented for {used}")
    if out.dtype.is_complex != dtype.is_complex:
        raise NotImplementedError(f"mul cannot write a {dtype} result to a {out.dtype} output")
    operands = [one.operand(broadcast_strides(one.shape, one.strides, out.shape)) for one in (out, *inputs)]
    paired = tuple(one.dtype.is_complex for one in inputs)
    plan = Product(plan_product(out.shape, operands, card_of(out.device)), ARITHMETIC[dtype.to_real()], paired)
    raw = [at for at, one in enumerate((out, inputs[0], inputs[-1])) if one.dtype.is_complex]
    return Launch(tiled_complex_mul if dtype.is_complex else tiled_mul, plan, out.device, raw)


class _Mul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *factors: Factor) -> Tensor:
        ctx.numbers = [None if isinstance(factor, Tensor) else factor for factor in factors]
        ctx.save_for_backward(*(factor if isinstance(factor, Tensor) else None for factor in factors))
        return mul(*factors)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        def share(side: int) -> Tensor:
            own, other, number = ctx.saved_tensors[side], ctx.saved_tensors[1 - side], ctx.numbers[1 - side]
            product = mul(grad, number.conjugate() if other is None else other.conj()).sum_to_size(own.shape)
            return (product if own.is_complex() else product.real).to(own.device)

        return tuple(share(side) if needed else None for side, needed in enumerate(ctx.needs_input_grad))
