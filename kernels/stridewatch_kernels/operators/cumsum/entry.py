"""`cumsum` along any dim."""

from typing import Any

import torch
from torch import Tensor

from stridewatch_kernels.operators.cumsum.kernel import scan
from stridewatch_kernels.shared import along, arguments
from stridewatch_kernels.shared.plans.line_cuts import Job

_JOBS = {reverse: Job("scan", reverse=reverse) for reverse in (False, True)}


def cumsum(input: Tensor, dim: int, *, dtype: torch.dtype | None = None, out: Tensor | None = None) -> Tensor:
    """Return `torch.cumsum(input, dim, dtype=dtype)`."""
    x = arguments.plain("input", input)
    dtype = along.total_dtype(x, dtype, out)
    if dtype == torch.bool:
        raise NotImplementedError("cumsum is not implemented for a result of torch.bool")
    return _cumsum(along.as_result("cumsum", x, dtype), arguments.wrap_dim(dim, x.dim()), dtype, False, out)


def _cumsum(x: Tensor, dim: int, dtype: torch.dtype, reverse: bool, out: Tensor | None = None) -> Tensor:
    if arguments.tracked(x, out):
        return arguments.differentiate(_Cumsum, out, x, dim, dtype, reverse)
    out = along.result_for(x, x.shape, dtype, out)
    along.run(scan, _JOBS[reverse], (dim,), (along.as_pairs(out), along.as_pairs(x)))
    return out


class _Cumsum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dim: int, dtype: torch.dtype, reverse: bool) -> Tensor:
        ctx.dim, ctx.reverse = dim, reverse
        return _cumsum(x, dim, dtype, reverse)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        return _cumsum(arguments.plain("grad", grad), ctx.dim, grad.dtype, not ctx.reverse), None, None, None
