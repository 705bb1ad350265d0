"""A kernel that promises Triton an alignment that it does not check. On a GPU it faults, and the suite goes on."""

import torch
import triton
import triton.language as tl

import stridewatch

BLOCK = 1024


@triton.jit
def double(out: tl.pointer_type(tl.float32), base: tl.pointer_type(tl.float32), start, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    first = tl.multiple_of(tl.load(start), 16)
    tl.store(out + offsets, 2 * tl.load(base + first + offsets))


def trusting(x):
    assert x.is_contiguous(), "x must be contiguous"
    out = torch.empty_like(x)
    start = torch.full((1,), x.storage_offset(), dtype=torch.int32, device=x.device)
    double[(x.numel() // BLOCK,)](out, x.as_strided((1,), (1,), 0), start, BLOCK)
    return out


twice = stridewatch.Operator(
    "twice",
    inputs=lambda n: torch.randn(n, n),
    params={"n": [256, 1024]},
    reference=lambda x: 2 * x,
    impls={"trusting": trusting, "add": lambda x: x + x},
    layouts=["offset:3", "transposed", "padded"],
)
