"""`mul`: an elementwise product, with broadcasting."""

import torch
from torch import Tensor

from stridewatch_kernels.device.flat import flat, mul_kernel
from stridewatch_kernels.ops.arguments import prepare_out


def mul(input: Tensor | complex, other: Tensor | complex, *, out: Tensor | None = None) -> Tensor:
    """Multiply as `torch.mul` does."""
    dtype = torch.result_type(input, other)
    like = input if isinstance(input, Tensor) else other
    x, y = torch.broadcast_tensors(*(torch.as_tensor(v, device=like.device) for v in (input, other)))
    if out is None:
        out = torch.empty(x.shape, dtype=dtype, device=x.device)
    prepare_out(out, x.shape, x)
    if out.numel():
        flat(mul_kernel, x.shape, [out.stride(), x.stride(), y.stride()], x.device)(out, x, y)
    return out
