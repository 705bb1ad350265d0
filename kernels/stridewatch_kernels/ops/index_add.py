"""`index_add`: slices of a source added to the slices of a tensor that an index names."""

import torch
from torch import Tensor

from stridewatch_kernels.device.flat import flat, index_kernel
from stridewatch_kernels.device.numbers import scalar_bits
from stridewatch_kernels.ops import bounds
from stridewatch_kernels.ops.arguments import index_vector, plain, wrap_dim


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: complex = 1, out: Tensor | None = None
) -> Tensor:
    """Add as `torch.index_add` does."""
    x, index = plain("input", input), index_vector(index)
    dim = wrap_dim(dim, x.dim())
    wide = x.dtype if x.itemsize >= 4 else torch.float32 if x.is_floating_point() else torch.int32
    total = x.to(wide, copy=True, memory_format=torch.contiguous_format)
    if source.numel():
        a, b = torch.atleast_1d(total, source.to(wide))
        along = [index.stride(0) * (axis == dim) for axis in range(a.dim())]
        across = [stride * (axis != dim) for axis, stride in enumerate(a.stride())]
        launch = flat(index_kernel, b.shape, [across, b.stride(), along], a.device, a.shape[dim], ~a.stride(dim))
        launch(a, b, index, bounds.flag_for(x.device), scalar_bits(alpha, wide))
        bounds.report_if_finished(x.device)
    return total.to(x.dtype) if out is None else out.copy_(total)


def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: complex = 1) -> Tensor:
    """Add in place, as `Tensor.index_add_` does."""
    return index_add(input, dim, index, source, alpha=alpha, out=input)
