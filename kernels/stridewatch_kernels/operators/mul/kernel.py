"""The kernels of `mul`. `plan` is a `Product`."""

from dataclasses import dataclass

import triton.language as tl

from stridewatch_kernels.shared.device.addressing import program
from stridewatch_kernels.shared.device.numbers import narrow, unpack_scalar, widen
from stridewatch_kernels.shared.device.tiles import issue_loads, load, place, store
from stridewatch_kernels.shared.launch import jit
from stridewatch_kernels.shared.plans.tiling import Tiling


@dataclass(frozen=True)
class Product:
    """A tiling of the output and one or two inputs. With one, the other factor is the kernel's `scalar`."""

    tiling: Tiling
    dtype: tl.dtype  # what the factors are promoted to
    paired: tuple[bool, ...]  # which inputs are complex64, passed as int64

    @property
    def programs(self) -> int:
        return self.tiling.programs

    @property
    def warps(self) -> int:
        return self.tiling.warps


@jit
def tiled_mul(out: tl.tensor, x: tl.tensor, y: tl.tensor, scalar: tl.int64, plan: tl.constexpr) -> None:
    tiling: tl.constexpr = plan.tiling
    at = place(program(tiling.wide), tiling)
    if len(plan.paired) == 1:
        left, right = load(x, at, tiling, tiling.operands[1]), unpack_scalar(scalar, plan.dtype)
    elif tiling.operands[2].flipped:
        # The compiler multiplies in the layout of the later load. If that is the output's, only one factor moves.
        left = load(y, at, tiling, tiling.operands[2])
        right = load(x, at, tiling, tiling.operands[1])
    else:
        left = load(x, at, tiling, tiling.operands[1])
        right = load(y, at, tiling, tiling.operands[2])
    issue_loads(tiling.operands[-1])
    if len(plan.paired) == 2:
        right = _promote(right, plan.dtype)
    product = narrow(_promote(left, plan.dtype) * right, plan.dtype)
    if out.dtype.element_ty != plan.dtype:
        product = narrow(widen(product, out.dtype.element_ty), out.dtype.element_ty)
    store(out, at, tiling, product)


@jit
def _promote(value: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """As in torch, a factor is rounded to the result's type before the arithmetic widens it again."""
    if value.dtype != dtype:
        value = narrow(widen(value, dtype), dtype)
    return widen(value, dtype)


@jit
def tiled_complex_mul(out: tl.tensor, x: tl.tensor, y: tl.tensor, scalar: tl.int64, plan: tl.constexpr) -> None:
    tiling: tl.constexpr = plan.tiling
    at = place(program(tiling.wide), tiling)
    a, b = _parts(load(x, at, tiling, tiling.operands[1]), plan.paired[0])
    if len(plan.paired) == 2:
        c, d = _parts(load(y, at, tiling, tiling.operands[2]), plan.paired[1])
    else:
        c, d = _parts(scalar.to(tl.int64), True)
    real = (a * c - b * d).to(tl.uint32, bitcast=True).to(tl.int64)
    imaginary = (a * d + b * c).to(tl.uint32, bitcast=True).to(tl.int64)
    store(out, at, tiling, real | imaginary << 32)


@jit
def _parts(value: tl.tensor, paired: tl.constexpr) -> tl.tuple:
    if paired:
        real = value.to(tl.int32).to(tl.float32, bitcast=True)
        imaginary = (value >> 32).to(tl.int32).to(tl.float32, bitcast=True)
    else:
        real = widen(value, tl.float32)
        imaginary = tl.full(real.shape, 0, tl.float32)
    return real, imaginary
