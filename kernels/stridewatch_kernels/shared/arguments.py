"""The argument checks that the operators share. Each raises what torch raises for the same mistake."""

import operator
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stridewatch_kernels.shared.plans.geometry import VECTOR_BYTES, Operand, dense_strides

CACHED_PLANS = 4096


class Signature(NamedTuple):
    """All that a launch depends on in one tensor, as a cache key."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    aligned: bool

    def operand(self, strides: Sequence[int] | None = None) -> Operand:
        return Operand(self.strides if strides is None else tuple(strides), self.dtype.itemsize, self.aligned)


def signature(tensor: Tensor) -> Signature:
    fields = tensor.shape, tensor.stride(), tensor.dtype, tensor.device, tensor.data_ptr() % VECTOR_BYTES == 0
    return tuple.__new__(Signature, fields)  # in half the time of Signature(*fields)


def fresh(
    shape: Sequence[int], dtype: torch.dtype, device: torch.device, strides: Sequence[int] | None = None
) -> Signature:
    """The signature that a new tensor will have, which spares every later call the time of reading it."""
    return Signature(tuple(shape), tuple(strides or dense_strides(shape)), dtype, device, aligned=True)


def plain(name: str, tensor: object) -> Tensor:
    """Refuse anything but a strided tensor, and apply a pending conjugation or negation."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a Tensor, not {type(tensor).__name__}")
    if tensor.layout is not torch.strided:
        raise RuntimeError(f"{name} must be a strided tensor, not {tensor.layout}")
    return tensor.resolve_conj().resolve_neg() if tensor.is_conj() or tensor.is_neg() else tensor


def halved(tensor: Tensor) -> Tensor:
    """For kernels that only move elements: one of 16 bytes becomes a last dim of 2."""
    return torch.view_as_real(tensor) if tensor.itemsize > 8 else tensor


def wrap_dim(dim: int, rank: int) -> int:
    dim, rank = operator.index(dim), max(rank, 1)
    if not -rank <= dim < rank:
        raise IndexError(f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], but got {dim})")
    return dim % rank


def require_one_device(first: Tensor | Signature, *others: Tensor | Signature) -> None:
    for other in others:
        if other.device != first.device:
            raise RuntimeError(f"Expected all tensors to be on the same device, got {first.device} and {other.device}")


def require_dtype(name: str, tensor: Tensor, like: Tensor) -> None:
    if plain(name, tensor).dtype != like.dtype:
        raise RuntimeError(f"{name} ({tensor.dtype}) and input ({like.dtype}) must have the same dtype")


def tracked(*values: object) -> bool:
    """Whether autograd must record a call with these arguments."""
    for value in values:
        if value is not None and getattr(value, "requires_grad", False):
            return torch.is_grad_enabled()
    return False


def differentiate(function: Any, out: Tensor | None, *arguments: object) -> Tensor:
    if out is not None:
        raise RuntimeError("functions with out=... arguments don't support automatic differentiation")
    result: Tensor = function.apply(*arguments)
    return result


def index_vector(index: object) -> Tensor:
    index = plain("index", index)
    if index.dim() > 1:
        raise IndexError(f"index must be a vector, but has shape {tuple(index.shape)}")
    if index.dtype not in (torch.int32, torch.int64):
        raise RuntimeError(f"index must be int32 or int64, not {index.dtype}")
    return index if index.dim() else index.unsqueeze(0)


def prepare_out(out: Tensor, shape: Sequence[int], like: Tensor) -> None:
    """Resize a caller's output as torch does, and refuse one that cannot be written."""
    if plain("out", out) is not out:
        raise RuntimeError("out must not be a conjugated or negated view")
    require_one_device(like, out)
    if out.shape != tuple(shape):
        if out.numel():
            warnings.warn(f"out had shape {tuple(out.shape)} and was resized to {tuple(shape)}", stacklevel=3)
        out.resize_(tuple(shape))
    if out.numel() and any(size > 1 and not stride for size, stride in zip(out.shape, out.stride(), strict=True)):
        raise RuntimeError("more than one element of the written-to tensor refers to a single memory location")
    torch.autograd.graph.increment_version(out)


def same_view(first: Tensor, second: Tensor) -> bool:
    return (
        first.data_ptr() == second.data_ptr()
        and first.itemsize == second.itemsize
        and first.shape == second.shape
        and all(a == b or size == 1 for size, a, b in zip(first.shape, first.stride(), second.stride(), strict=True))
    )


def require_apart(out: Tensor, *inputs: Tensor) -> None:
    """Refuse an output that surely overlaps an input. As in torch, views with gaps are the caller's to keep apart."""
    storage = out.untyped_storage().data_ptr()
    for tensor in inputs:
        if tensor.untyped_storage().data_ptr() != storage or not (tensor.numel() and out.numel()):
            continue
        meets = out.data_ptr() < tensor.data_ptr() + tensor.nbytes and tensor.data_ptr() < out.data_ptr() + out.nbytes
        if out is tensor or (meets and _dense(out) and _dense(tensor)):
            raise RuntimeError("some elements of an input and the written-to tensor refer to a single memory location")


def _dense(tensor: Tensor) -> bool:
    return tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True)).is_contiguous()
