"""`index_select`: the slices of a tensor that an index names."""

from torch import Tensor

from stridewatch_kernels.device.flat import flat, index_kernel
from stridewatch_kernels.ops import bounds
from stridewatch_kernels.ops.arguments import index_vector, plain, prepare_out, words, wrap_dim


def index_select(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Select as `torch.index_select` does."""
    x, index = plain("input", input), index_vector(index)
    dim = wrap_dim(dim, x.dim())
    shape = [len(index) if axis == dim else size for axis, size in enumerate(x.shape)]
    out = x.new_empty(shape) if out is None else out
    prepare_out(out, shape, x)
    if out.numel():
        a, b = words(out if shape else out[None]), words(x if shape else x[None])
        along = [index.stride(0) * (axis == dim) for axis in range(a.dim())]
        across = [stride * (axis != dim) for axis, stride in enumerate(b.stride())]
        launch = flat(index_kernel, a.shape, [a.stride(), across, along], a.device, b.shape[dim], b.stride(dim))
        launch(a, b, index, bounds.flag_for(x.device), 0)
        bounds.report_if_finished(x.device)
    return out
