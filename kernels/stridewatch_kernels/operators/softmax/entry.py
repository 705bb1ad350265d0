"""`softmax` along any dim."""

from typing import Any

import torch
from torch import Tensor

from stridewatch_kernels.operators.softmax.kernel import softmax_backward, softmax_forward
from stridewatch_kernels.shared import along, arguments
from stridewatch_kernels.shared.plans.line_cuts import Job

_FORWARD = Job("rescale", summary=2)
_BACKWARD = Job("rescale", inputs=2)


def softmax(input: Tensor, dim: int, dtype: torch.dtype | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return `torch.softmax(input, dim, dtype)`."""
    x = arguments.plain("input", input)
    dim, dtype = arguments.wrap_dim(dim, x.dim()), dtype or x.dtype
    if not dtype.is_floating_point:
        raise NotImplementedError(f"softmax is not implemented for {dtype}")
    x = along.as_result("softmax", x, dtype)
    if arguments.tracked(x, out):
        return arguments.differentiate(_Softmax, out, x, dim, dtype)
    out = along.result_for(x, x.shape, dtype, out)
    along.run(softmax_forward, _FORWARD, (dim,), (out, x))
    return out


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
        y = softmax(x, dim, dtype)
        ctx.dim = dim
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        [y] = ctx.saved_tensors
        if torch.is_grad_enabled():  # the gradient is to be differentiated in its turn
            return y * (grad - (grad * y).sum(ctx.dim, keepdim=True)), None, None
        out = y.new_empty(y.shape)
        along.run(softmax_backward, _BACKWARD, (ctx.dim,), (out, arguments.plain("grad", grad), y))
        return out, None, None
