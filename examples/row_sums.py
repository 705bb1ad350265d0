"""One Triton kernel, launched three ways: rightly, assuming contiguous rows, and behind a hidden copy.

It runs on a GPU, or in Triton's interpreter without one.
"""

import torch
import triton
import triton.language as tl

import stridewatch


@triton.jit
def sum_rows(out, x, row_stride, column_stride, width, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * row_stride + columns * column_stride, columns < width, other=0.0)
    tl.store(out + row, tl.sum(values))


def launch(x, strides):
    out = x.new_empty(len(x))
    sum_rows[(len(x),)](out, x, *strides, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return out


row_sums = stridewatch.Operator(
    "row_sums",
    inputs=lambda rows, width: torch.randn(rows, width),
    params={"rows": [4096], "width": [4000]},
    reference=lambda x: x.sum(1),
    impls={
        "strided": lambda x: launch(x, x.stride()),
        "assumes_contiguous": lambda x: launch(x, (x.shape[1], 1)),
        "copies_first": lambda x: launch(x.contiguous(), (x.shape[1], 1)),
    },
)
