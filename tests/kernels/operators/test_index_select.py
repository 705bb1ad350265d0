import pytest
import torch

import stridewatch_kernels as kernels
from tests.kernels.support import DEVICE, assert_refused, assert_taken, at, ones

TAKEN = {
    "keywords": lambda k: k.index_select(input=ones(2, 3), dim=-1, index=at(2, 2, dtype=torch.int32)),
    "0-dim": lambda k: k.index_select(ones(), 0, at(0)),
    "0-dim index": lambda k: k.index_select(ones(3, 2), 0, at(1)[0]),
    "nothing": lambda k: k.index_select(ones(3, 2), 0, at()),
    "complex128": lambda k: k.index_select(ones(2, 3, dtype=torch.complex128) * 1j, -1, at(2, 0)),
    "out resized": lambda k: k.index_select(ones(3, 2), 0, at(1), out=ones(0)),
}
REFUSED = {
    "dim": lambda k: k.index_select(ones(2), 1, at(0)),
    "float index": lambda k: k.index_select(ones(2), 0, ones(1)),
    "matrix index": lambda k: k.index_select(ones(2), 0, at(0, 1).view(1, 2)),
    "list index": lambda k: k.index_select(ones(2), 0, [0]),
    "out dtype": lambda k: k.index_select(ones(2), 0, at(0), out=ones(1, dtype=torch.int32)),
    "out is input": lambda k: k.index_select(x := ones(2), 0, at(1, 0), out=x),
    "0-dim twice": lambda k: k.index_select(ones(), 0, at(0, 0)),
}


@pytest.mark.parametrize("call", TAKEN.values(), ids=TAKEN)
def test_takes_what_torch_takes(call):
    assert_taken(call)


@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_refuses_what_torch_refuses(call):
    assert_refused(call)


def test_index_select_from_lines_longer_than_one_window():
    x = torch.arange(2 * 20000, device=DEVICE).view(2, -1)
    index = torch.arange(19999, 0, -3, device=DEVICE)
    assert torch.equal(kernels.index_select(x, 1, index), x[:, index])
