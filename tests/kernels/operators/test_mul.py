import pytest
import torch

import stridewatch_kernels as kernels
from tests.kernels.support import assert_refused, assert_taken, ones, whole_numbers

TAKEN = {
    "keywords": lambda k: k.mul(input=ones(3), other=ones(2, 1)),
    "number first": lambda k: k.mul(2.5, ones(3, dtype=torch.int32)),
    "two numbers": lambda k: k.mul(2, 3),
    "0-dim does not promote": lambda k: k.mul(ones(3, dtype=torch.float16), ones(dtype=torch.float64)),
    "0-dim by 0-dim": lambda k: k.mul(ones(), ones(dtype=torch.float64)),
    "float64 number": lambda k: k.mul(ones(3, dtype=torch.float64), 0.1),
    "int64 number": lambda k: k.mul(ones(3, dtype=torch.int64), 2**53 + 1),
    "complex number": lambda k: k.mul(ones(3), 1 - 2j),
    "empty": lambda k: k.mul(ones(0, 3), ones(1, 3)),
    "out resized": lambda k: k.mul(ones(2, 3), 2, out=ones(0)),
    "out cast": lambda k: k.mul(ones(3, dtype=torch.int8), 100, out=ones(3, dtype=torch.float64)),
    "in place": lambda k: k.mul(x := ones(2, 3), x, out=x),
}
REFUSED = {
    "shapes": lambda k: k.mul(ones(2), ones(3)),
    "text": lambda k: k.mul(ones(2), "2"),
    "out narrower kind": lambda k: k.mul(ones(2), 2, out=ones(2, dtype=torch.int32)),
    "out expanded": lambda k: k.mul(ones(2), 2, out=ones(1).expand(2)),
    "out overlaps": lambda k: k.mul((x := ones(4))[1:], 2, out=x[:3]),
    "out transposes input": lambda k: k.mul((x := ones(2, 2)).T, 2, out=x),
    "out with grad": lambda k: k.mul(ones(2).requires_grad_(), 2, out=ones(2)),
}


@pytest.mark.parametrize("call", TAKEN.values(), ids=TAKEN)
def test_takes_what_torch_takes(call):
    assert_taken(call)


@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_refuses_what_torch_refuses(call):
    assert_refused(call)


def test_a_product_lies_in_memory_as_torchs_does():
    x, y = ones(4, 5, 6), ones(6, 4, 5).permute(1, 2, 0)
    for left, right in [(x, y), (y, x), (y, 2), (y[0], x), (x[0], y), (x[:, :1], y), (y[::2], y[1::2])]:
        assert kernels.mul(left, right).stride() == torch.mul(left, right).stride()


@pytest.mark.gpu
def test_a_cpu_number_scales_a_gpu_tensor():
    x, number = whole_numbers(5, 7, dtype=torch.float16), torch.tensor(0.1, dtype=torch.float64)
    assert torch.equal(kernels.mul(number, x), number * x)
