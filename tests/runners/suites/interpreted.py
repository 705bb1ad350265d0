"""Triton kernels, right and wrong, for a CPU to interpret or a GPU to run."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda.libdevice import fma

from stridewatch import Operator


@triton.jit
def add_one(out, x, count, step, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets * step, offsets < count)
    tl.store(out + offsets, values + values * values, offsets < count)


@triton.jit
def annotated(out: tl.pointer_type(tl.float32), x: tl.pointer_type(tl.float32), count: tl.int32, step: tl.int32):
    offsets = tl.program_id(0) * 32 + tl.arange(0, 32)
    values = tl.load(x + offsets * step, offsets < count)
    tl.store(out + offsets, values + values * values, offsets < count)


@triton.jit
def unmasked(out, x, count, step, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets * step)
    tl.store(out + offsets, values + values * values)


@triton.jit
def assembly(out, x, count, step, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets * step, offsets < count)
    result = tl.inline_asm_elementwise("fma.rn.f32 $0, $1, $1, $1;", "=r,r", [values], tl.float32, True, 1)
    tl.store(out + offsets, result, offsets < count)


@triton.jit
def beyond_the_interpreter(out, x, count, step, BLOCK: tl.constexpr):
    for turn in range(1):
        offsets = (tl.program_id(0) + turn.to(tl.int64)) * BLOCK + tl.arange(0, BLOCK)
        values = tl.load(x + offsets * step, offsets < count, 0)
        tl.store(out + offsets, fma(libdevice.abs(values), tl.abs(values), values) + 0 * offsets.sum(), offsets < count)


@triton.jit
def python_only(out, x, count, step, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets * step, offsets < count)
    while True:
        tl.store(out + offsets, values + values * values, offsets < count)
        break


@triton.jit
def in_short_floats(out, x, count, step, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    values = tl.load(x + offsets).to(tl.float8e4nv).to(tl.bfloat16)
    tl.store(out + offsets, tl.where(values < -0.5, -values, tl.cumsum(values * values, 0)) + tl.sum(values))


tuned = triton.autotune([triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 64})], key=[])(add_one)


def launcher(kernel, strided=True, **constants):
    def impl(x):
        out = x.new_empty(len(x))
        kernel[(triton.cdiv(len(x), 32),)](out, x, len(x), x.stride(0) if strided else 1, **constants)
        return out

    return impl


def reference(x):
    return x + x * x


STRIDES = {"right": launcher(add_one, BLOCK=32), "ignores_strides": launcher(add_one, strided=False, BLOCK=32)}

kernels = Operator(
    "kernels",
    inputs=lambda: torch.randn(50),
    reference=reference,
    impls={
        "annotated": launcher(annotated),
        "autotuned": launcher(tuned),
        "assembly": launcher(assembly, BLOCK=32),
        "unmasked": launcher(unmasked, BLOCK=32),
        "beyond_the_interpreter": launcher(beyond_the_interpreter, BLOCK=32),
        "python_only": launcher(python_only, BLOCK=32),
        "does_not_compile": launcher(add_one, BLOCK=33),
    },
    layouts=["contiguous"],
)
strides = Operator(
    "strides",
    inputs=lambda n, dtype: torch.randn(n, dtype=dtype),
    params={"n": [50, 200_001], "dtype": [torch.float32, torch.bfloat16]},
    reference=reference,
    impls=STRIDES,
    layouts=["stepped"],
)


def in_float8(x):
    x = x.to(torch.float8_e4m3fn).bfloat16()
    return torch.where(x < -0.5, -x, (x * x).cumsum(0)) + x.sum()


short_floats = Operator(
    "short_floats",
    inputs=lambda: torch.linspace(-3, 2.2, 32),
    reference=lambda x: in_float8(x).float(),
    impls={"right": launcher(in_short_floats, BLOCK=32)},
    layouts=["contiguous"],
    rtol=0.01,
    timed=False,
    invent=False,
)


@triton.jit
def as_compiled(out, x, scale, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values, in_c, in_python = tl.load(x + at), 0, 0
    for turn in range(3):
        in_c += (turn - 2) % 4
    for fixed in tl.static_range(3):
        in_python += (fixed - 2) // 4
    tl.store(out + at, tl.where(values < 0 and at < 5, 1, 0) + tl.where(values > 1 or not at > 0, 2, 0))
    tl.store(out + BLOCK + at, min(at, 5) * in_c + max(at, 2) * in_python)
    tl.store(out + 2 * BLOCK + at, values * scale)


def on_a_gpu(x):
    at = torch.arange(len(x), device=x.device)
    masks = ((x < 0) & (at < 5)) + 2 * ((x > 1) | (at == 0))
    return masks.float(), (-3 * at.clamp(max=5) - 2 * at.clamp(min=2)).float(), x.float() * 1e5


def launch_as_compiled(x):
    as_compiled[(1,)](out := x.new_empty(3, len(x), dtype=torch.float32), x, 1e5, BLOCK=len(x))
    return tuple(out)


syntax = Operator(
    "syntax",
    inputs=lambda: torch.linspace(-3, 3, 16).half(),
    reference=on_a_gpu,
    impls={"right": launch_as_compiled},
    layouts=["contiguous"],
    timed=False,
    invent=False,
)
