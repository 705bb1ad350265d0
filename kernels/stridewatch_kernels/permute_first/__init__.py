"""A KNOWN-SLOW `index_add`, kept as an example of what Stridewatch flags. Do not use it for real work.

It moves the indexed dim last in both operands, adds there, and moves the dim back: four copies around a small kernel.
It uses no atomics, so it is also WRONG when an index repeats.
"""

from collections.abc import Callable

import torch
from torch import Tensor

__all__ = ["index_add", "index_add_torch"]


def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """The method with a Triton kernel in the middle. It skips an index that is out of range."""
    # Imported here so that the torch version works where Triton is not installed.
    from stridewatch_kernels.permute_first.kernel import add_on_last_dim

    return _permute_first(add_on_last_dim, input, dim, index, source, alpha)


def index_add_torch(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """The method in torch operators alone, which can be timed on a CPU."""
    return _permute_first(_add_with_torch, input, dim, index, source, alpha)


def _permute_first(
    add: Callable[[Tensor, Tensor, Tensor, float], None],
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    alpha: float,
) -> Tensor:
    moved, addends = x.movedim(dim, -1).contiguous(), source.movedim(dim, -1).contiguous()
    if index.dim() != 1 or addends.shape != (*moved.shape[:-1], len(index)) or source.dtype != x.dtype:
        raise RuntimeError("source must have input's dtype and shape, with one slice along dim for each index")
    out = moved.clone()
    if addends.numel():
        add(out.view(-1, out.shape[-1]), index.contiguous(), addends.view(-1, len(index)), alpha)
    return out.movedim(-1, dim).contiguous()


def _add_with_torch(out: Tensor, index: Tensor, source: Tensor, alpha: float) -> None:
    out[:, index] = torch.add(out[:, index], source, alpha=alpha)
