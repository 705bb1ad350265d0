"""`permute`: a tensor's dims reordered, as a new contiguous tensor."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from stridewatch_kernels.device.elementwise import tiled_copy
from stridewatch_kernels.device.launch import Launch
from stridewatch_kernels.device.packed import packed_copy
from stridewatch_kernels.ops.arguments import CACHED_PLANS, Signature, differentiate, plain, signature, tracked, words
from stridewatch_kernels.plans.elementwise import plan_copy
from stridewatch_kernels.plans.packing import Packing


def permute(x: Tensor, dims: Sequence[int]) -> Tensor:
    """Return `x.permute(dims)` as a new contiguous tensor."""
    view = plain("x", x).permute(dims)
    return differentiate(_Contiguous, None, view) if tracked(view) else _contiguous(view)


def copy_into(out: Tensor, x: Tensor) -> None:
    """Copy between tensors of one shape and dtype."""
    if out.numel():
        out, x = words(out), words(x)
        _launch(signature(out), signature(x))(out, x)


def _contiguous(view: Tensor) -> Tensor:
    out = torch.empty_like(view, memory_format=torch.contiguous_format)
    copy_into(out, view)
    return out


@lru_cache(CACHED_PLANS)
def _launch(out: Signature, x: Signature) -> Launch:
    plan = plan_copy(out.shape, out.operand(), x.operand())
    return Launch(packed_copy if isinstance(plan, Packing) else tiled_copy, plan, x.device)


class _Contiguous(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, view: Tensor) -> Tensor:
        return _contiguous(view)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        return grad
