"""What only a GPU can show."""

import torch
import triton
import triton.language as tl

from stridewatch import Operator


@triton.jit
def product(out, a, b, N: tl.constexpr):
    offsets = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(out + offsets, tl.dot(tl.load(a + offsets), tl.load(b + offsets)))


def tensor_cores(a, b):
    out = torch.empty_like(a)
    product[(1,)](out, a, b, len(a))
    return out


explained = Operator(
    "explained",
    inputs=lambda: torch.randn(512, 512),
    reference=lambda x: 2 * x,
    impls={
        "round_trip": lambda x: (2 * x.t().contiguous()).t().contiguous(),
        "waits": lambda x: x * (2 + 0 * x[0, 0].item()),
    },
    layouts=["contiguous"],
)
matmul = Operator(
    "matmul",
    inputs=lambda: (torch.randn(64, 64), torch.randn(64, 64)),
    reference=torch.matmul,
    impls={"tensor_cores": tensor_cores},
    layouts=["aliased"],
)
atomics = Operator(
    "atomics",
    inputs=lambda dtype: (
        torch.randn(2048, 512, dtype=dtype),
        0,
        torch.arange(1024),
        torch.randn(1024, 512, dtype=dtype),
    ),
    params={"dtype": [torch.float32, torch.float16, torch.bfloat16]},
    reference=torch.index_add,
    impls={"backwards": lambda x, dim, index, source: x.index_add(dim, index.flip(0), source.flip(0))},
    layouts=["index=expanded"],
)

OWN = torch.cuda.Stream()


def on_the_default_stream(x):
    out = torch.empty_like(x)
    with torch.cuda.stream(torch.cuda.default_stream()):
        return torch.mul(x, 2, out=out)


def on_its_own_stream(waits, joins):
    def impl(x):
        out, current = torch.empty_like(x), torch.cuda.current_stream()
        if waits:
            OWN.wait_stream(current)
        with torch.cuda.stream(OWN):
            torch.mul(x, 2, out=out)
        if joins:
            current.wait_stream(OWN)
        return out

    return impl


streams = Operator(
    "streams",
    inputs=lambda: torch.randn(512, 512),
    reference=lambda x: 2 * x,
    impls={
        "default_stream": on_the_default_stream,
        "never_waits": on_its_own_stream(waits=False, joins=True),
        "never_joins": on_its_own_stream(waits=True, joins=False),
        "forks_and_joins": on_its_own_stream(waits=True, joins=True),
    },
    layouts=["contiguous"],
    timed=False,
)
