"""`permute`: a tensor's dims reordered, as a new contiguous tensor."""

from collections.abc import Sequence

import torch
from torch import Tensor

from stridewatch_kernels.device.flat import copy_kernel, flat
from stridewatch_kernels.ops.arguments import plain, words


def permute(x: Tensor, dims: Sequence[int]) -> Tensor:
    """Return `x.permute(dims)` as a new contiguous tensor."""
    view = plain("x", x).permute(dims)
    out = torch.empty_like(view, memory_format=torch.contiguous_format)
    if out.numel():
        a, b = words(out), words(view)
        flat(copy_kernel, a.shape, [a.stride(), b.stride()], a.device)(a, b)
    return out
