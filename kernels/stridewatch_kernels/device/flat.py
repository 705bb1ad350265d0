"""One element a lane, in the output's order."""

from dataclasses import dataclass

import torch
import triton.language as tl

from stridewatch_kernels.device.addressing import offsets, program
from stridewatch_kernels.device.launch import Launch, jit
from stridewatch_kernels.device.numbers import narrow, unpack_scalar, widen
from stridewatch_kernels.plans.geometry import Dim, Walk, ceil_div, extent, walk


@dataclass(frozen=True)
class FlatPlan:
    count: int
    walks: tuple[Walk, ...]
    programs: int
    limit: int
    step: int
    warps: int = 4


def flat(kernel, shape, strides, device: torch.device, limit=0, step=0) -> Launch:
    dims = [Dim(size, tuple(s[axis] for s in strides)) for axis, size in enumerate(shape)][::-1]
    walks = tuple(walk(dims, k) for k in range(len(strides)))
    return Launch(kernel, FlatPlan(extent(dims), walks, ceil_div(extent(dims), 1024), limit, step), device)


@jit
def copy_kernel(out, x, plan: tl.constexpr):
    at = program(True) * 1024 + tl.arange(0, 1024)
    value = tl.load(x + offsets(at, plan.walks[1]), at < plan.count)
    tl.store(out + offsets(at, plan.walks[0]), value, at < plan.count)


@jit
def mul_kernel(out, x, y, plan: tl.constexpr):
    at = program(True) * 1024 + tl.arange(0, 1024)
    dtype: tl.constexpr = out.dtype.element_ty
    a = widen(tl.load(x + offsets(at, plan.walks[1]), at < plan.count), dtype)
    b = widen(tl.load(y + offsets(at, plan.walks[2]), at < plan.count), dtype)
    tl.store(out + offsets(at, plan.walks[0]), narrow(a * b, dtype), at < plan.count)


@jit
def index_kernel(out, x, index, flag, scalar: tl.int64, plan: tl.constexpr):
    at = program(True) * 1024 + tl.arange(0, 1024)
    live = at < plan.count
    row = tl.load(index + offsets(at, plan.walks[2]), live, 0).to(tl.int64)
    good = (row >= 0) & (row < plan.limit)
    tl.store(flag + at * 0, 1, live & ~good)
    live &= good
    if plan.step < 0:
        value = tl.load(x + offsets(at, plan.walks[1]), live) * unpack_scalar(scalar, out.dtype.element_ty)
        tl.atomic_add(out + offsets(at, plan.walks[0]) + row * ~plan.step, value, live)
    else:
        tl.store(
            out + offsets(at, plan.walks[0]), tl.load(x + offsets(at, plan.walks[1]) + row * plan.step, live), live
        )
