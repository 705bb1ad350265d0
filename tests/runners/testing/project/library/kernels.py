import torch
import triton
import triton.language as tl


@triton.jit
def _row_sums(x, out, row_stride, width: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    tl.store(out + row, tl.sum(tl.load(x + row * row_stride + tl.arange(0, width))))


def row_sums(x):
    """It takes the columns for adjacent."""
    out = torch.empty(len(x))
    _row_sums[(len(x),)](x, out, x.stride(0), x.shape[1])
    return out
