"""The gather-add-store kernel of the known-slow `permute_first` example."""

import triton
import triton.language as tl
from torch import Tensor

from stridewatch_kernels.shared.device.numbers import narrow, scalar_bits, unpack_scalar, widen
from stridewatch_kernels.shared.launch import jit, require_runnable

_ROWS = tl.constexpr(4)
_COLUMNS = tl.constexpr(256)


@jit
def _kernel(
    out: tl.tensor, index: tl.tensor, source: tl.tensor, scalar: tl.int64, rows: int, width: int, count: int
) -> None:
    dtype: tl.constexpr = out.dtype.element_ty
    row = tl.program_id(0).to(tl.int64) * _ROWS + tl.arange(0, _ROWS)[:, None]
    start = 0
    while start < count:
        column = start + tl.arange(0, _COLUMNS)[None, :]
        target = tl.load(index + column, column < count, -1)
        live = (row < rows) & (target >= 0) & (target < width)
        old = widen(tl.load(out + row * width + target, live), dtype)
        addend = widen(tl.load(source + row * count + column, live), dtype)
        tl.store(out + row * width + target, narrow(old + addend * unpack_scalar(scalar, dtype), dtype), live)
        start += _COLUMNS


def add_on_last_dim(out: Tensor, index: Tensor, source: Tensor, alpha: float) -> None:
    """Do `out[:, index] += alpha * source` on contiguous matrices."""
    require_runnable(out.device)
    rows, count = source.shape
    programs = triton.cdiv(rows, _ROWS.value)
    _kernel[(programs,)](out, index, source, scalar_bits(alpha, out.dtype), rows, out.shape[1], count)
