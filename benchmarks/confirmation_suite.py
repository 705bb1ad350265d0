"""The suite that `benchmarks.confirmation` commits to its scratch repository, beside a `work.json`.

That file gives the points, and for each impl the share of extra work that its kernel does at each. With `steps` at 0
the kernel is bound by memory and the extra is more elements; otherwise by arithmetic, and the extra is more steps.
"""

import json
from functools import partial
from pathlib import Path

import torch
import triton
import triton.language as tl

import stridewatch

WORK = json.loads(Path(__file__).with_name("work.json").read_text())
POSITIONS = {(point["n"], point["steps"]): position for position, point in enumerate(WORK["points"])}


@triton.jit(do_not_specialize=["steps"])
def double_kernel(source, target, steps, one, zero, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + offsets)
    for _ in range(steps):
        values = values * one + zero
    tl.store(target + offsets, values * 2)


def double(extras, x, n, steps):
    more = 1 + extras[POSITIONS[n, steps]]
    # The loop is unrolled by four, and a step outside it costs more.
    count, steps = (n, 4 * round(steps * more / 4)) if steps else (round(n * more), 0)
    out = torch.empty_like(x)
    if x.is_cuda:
        block = 128 if steps else 1024
        double_kernel[(triton.cdiv(count, block),)](x, out, steps, 1.0, 0.0, BLOCK=block)
    else:
        for _ in range(steps or 1):
            torch.mul(x[:count], 2, out=out[:count])
    return out[:n]


suite = stridewatch.Operator(
    "double",
    inputs=lambda n, steps: (torch.randn(n + int(n * WORK["spare"]) + 1024), n, steps),
    reference=lambda x, n, steps: x[:n] * 2,
    impls={name: partial(double, extras) for name, extras in WORK["impls"].items()},
    params=WORK["points"],
    layouts=["contiguous"],
    time_reference=False,
)
