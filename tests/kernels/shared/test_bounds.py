import math

import pytest
import torch

import stridewatch_kernels as kernels
from tests.kernels.support import DEVICE, at, whole_numbers


@pytest.mark.usefixtures("either_method")
@pytest.mark.parametrize("bad", [4, -1, 2**32])
@pytest.mark.parametrize(("shape", "dim"), [((4,), 0), ((4, 20), 0), ((20, 4), 1)])
def test_an_index_out_of_range_is_skipped_and_reported_once(shape, dim, bad):
    buffer = torch.zeros(300, device=DEVICE)
    x = buffer[100 : 100 + math.prod(shape)].view(shape)
    source = torch.ones_like(x).narrow(dim, 0, 2)
    for call in (lambda: kernels.index_add_(x, dim, at(1, bad), source), lambda: kernels.index_select(x, dim, at(bad))):
        with pytest.raises(IndexError, match="out of range"):
            call(), kernels.check_indices()
        kernels.check_indices()
    assert buffer.sum() == x.select(dim, 1).sum() == source.numel() / 2


@pytest.mark.gpu
@pytest.mark.parametrize("op", ["index_add", "index_select"])
def test_a_bad_index_is_reported_with_no_sync_and_no_harm(op):
    x, index = whole_numbers(64, 64), torch.tensor([1, 64, -1, 2**40], device="cuda")
    args = (x, 0, index, x[:4]) if op == "index_add" else (x, 0, index)
    getattr(kernels, op)(*args)
    with pytest.raises(IndexError):
        kernels.check_indices()
    torch.cuda.set_sync_debug_mode("error")
    try:
        getattr(kernels, op)(*args)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    with pytest.raises(IndexError, match="earlier call"):
        kernels.index_select(x, 0, index[:1])
    assert torch.equal(kernels.index_select(x, 0, index[:1]), x[1:2])
    kernels.check_indices()
