import pytest
import torch

from stridewatch_kernels import permute_first
from tests.kernels.support import at, ones


@pytest.mark.parametrize("add", [permute_first.index_add, permute_first.index_add_torch])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_permute_first_is_right_only_without_repeats(add, dim):
    x = ones(5, 4, 3).transpose(0, 2)
    source, before = x.narrow(dim, 0, 2), x.clone()
    assert torch.equal(add(x, dim, at(2, 0), source, alpha=2), x.index_add(dim, at(2, 0), source, alpha=2))
    assert not torch.equal(add(x, dim, at(1, 1), source), x.index_add(dim, at(1, 1), source))
    assert torch.equal(x, before)
