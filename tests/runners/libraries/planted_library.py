"""Overrides of CPU operators, registered in the ways that libraries do it. Each faulty one says what it gets wrong."""

import os
import signal

import torch
from torch.library import Library

__version__ = "1.0"
aten = torch.ops.aten
_library = Library("aten", "IMPL")
_torchs_sigmoid = torch.library.get_kernel("aten::sigmoid", "CPU")


def _as_if_dense(x):
    """What a kernel reads when it takes a pointer and a length."""
    memory = x.as_strided([x.untyped_storage().nbytes() // x.element_size() - x.storage_offset()], [1])
    return memory[: x.numel()].view(x.shape) if len(memory) >= x.numel() else x


@torch.library.impl("aten::sqrt", "cpu")
def sqrt(x):
    """Ignores strides. It is registered on import, with no way to switch it off."""
    return torch.sqrt(_as_if_dense(x), out=torch.empty_like(x))


def floor_(x):
    """Raises by accident where no flat view exists."""
    torch.floor(x.view(-1), out=x.view(-1))
    return x


def neg(x):
    """Is right, but always gives a contiguous result."""
    return torch.neg(x, out=torch.empty(x.shape, dtype=x.dtype))


def tanh(x):
    """Kills its process on a vector's worth of misaligned rows."""
    if x.storage_offset() and x.numel() > 3 and x.dtype == torch.float32:
        os.kill(os.getpid(), signal.SIGSEGV)
    return torch.tanh(x, out=torch.empty_like(x))


def cumsum(x, dim, *, dtype=None):
    """Forgets the running total after each block of 64."""
    if not x.dim() or x.shape[dim] <= 64:
        return torch.cumsum(x, dim, dtype=dtype, out=torch.empty(x.shape, dtype=dtype or x.dtype))
    return torch.cat([cumsum(block, dim, dtype=dtype) for block in x.split(64, dim)], dim)


def sigmoid(keys, x):
    return _torchs_sigmoid.call_boxed(keys, x)


class Exp(torch.autograd.Function):
    """Its backward pass ignores the incoming gradient's strides."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(y := torch.exp(x, out=torch.empty_like(x)))
        return y

    @staticmethod
    def backward(ctx, grad):
        return _as_if_dense(grad) * ctx.saved_tensors[0]


def enable():
    _library.impl("floor_", floor_, "CPU")
    _library.impl(aten.neg.default, neg, "CPU")
    _library.impl("aten::tanh", tanh, "CPU")
    _library.impl("cumsum", cumsum, "CPU")
    _library.impl("sigmoid", sigmoid, "CPU", with_keyset=True)
    _library.impl("exp", Exp.apply, "AutogradCPU")
    # Right, though it calls an operator that this library gets wrong.
    torch.library.register_kernel("aten::rsqrt", "cpu", lambda x: x.sqrt().reciprocal())
    # Right, and never called: the first has no such name, and torch's kernel for the CPU comes before the second.
    _library.impl("no_such_operator", neg, "CPU")
    _library.impl("cos", neg, "CompositeExplicitAutograd")
