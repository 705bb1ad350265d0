"""Each operator as ours and as torch's, on the same arguments."""

from functools import partial

import torch

import stridewatch_kernels as kernels


def _layer_norm_step(layer_norm, x, shape, weight, bias, grad):
    """Forward and backward. Returns the input's gradient."""
    leaves = [tensor.detach().requires_grad_() for tensor in (x, weight, bias)]
    return torch.autograd.grad(layer_norm(leaves[0], shape, *leaves[1:]), leaves, grad)[0]


# torch.compile keeps its graphs by code object, so each has a lambda of its own.
EAGER = {
    "permute": lambda x, dims: x.permute(dims).clone(memory_format=torch.contiguous_format),
    "mul": lambda x, y: torch.mul(x, y),
    "index_select": lambda x, dim, index: torch.index_select(x, dim, index),
    "index_add": lambda x, dim, index, source: torch.index_add(x, dim, index, source),
    "softmax": lambda x, dim: torch.softmax(x, dim),
    "sum": lambda x, dim: torch.sum(x, dim),
    "cumsum": lambda x, dim: torch.cumsum(x, dim),
    "layer_norm": lambda x, shape, weight, bias: torch.layer_norm(x, shape, weight, bias),
    "layer_norm_step": partial(_layer_norm_step, torch.layer_norm),
}


def ours(op):
    return partial(_layer_norm_step, kernels.layer_norm) if op == "layer_norm_step" else getattr(kernels, op)


def is_right(case, args, result):
    if case.op in ("permute", "mul", "index_select"):
        return torch.equal(result, EAGER[case.op](*args))
    expected = EAGER[case.op](*(arg.double() if getattr(arg, "dtype", None) == result.dtype else arg for arg in args))
    if case.op == "index_add":
        slack = 1e-3 + 1e-7 * len(args[2]) if case.index == "equal" else 1e-5  # a long float32 sum rounds many times
    else:
        slack = 1e-5 * float(expected.abs().max())
    return torch.allclose(result.double(), expected, rtol=torch.finfo(result.dtype).eps, atol=slack)
