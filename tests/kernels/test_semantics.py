"""The operators take what torch's take, refuse what those refuse, and keep their precision."""

import math

import pytest
import torch

import stridewatch_kernels as kernels
from stridewatch_kernels import permute_first
from tests.kernels.problems import DEVICE


def ones(*shape, dtype=torch.float32):
    return (torch.arange(math.prod(shape), device=DEVICE) + 1).to(dtype).view(shape)


def at(*values, dtype=torch.int64):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


class Torch:
    index_add, index_select, mul, index_add_ = torch.index_add, torch.index_select, torch.mul, torch.Tensor.index_add_

    @staticmethod
    def permute(x, dims):
        return x.permute(dims).contiguous()


TAKEN = {
    "permute 0-dim": lambda k: k.permute(ones(), ()),
    "permute empty": lambda k: k.permute(ones(2, 0, 3), [2, 0, 1]),
    "permute complex128": lambda k: k.permute(ones(2, 3, dtype=torch.complex128) * 1j, (1, 0)),
    "permute conjugate": lambda k: k.permute((ones(2, 3) * 1j).conj(), (1, 0)),
    "permute float8": lambda k: k.permute(ones(2, 3, dtype=torch.float8_e5m2), (-1, 0)).float(),
    "mul keywords": lambda k: k.mul(input=ones(3), other=ones(2, 1)),
    "mul number first": lambda k: k.mul(2.5, ones(3, dtype=torch.int32)),
    "mul two numbers": lambda k: k.mul(2, 3),
    "mul 0-dim does not promote": lambda k: k.mul(ones(3, dtype=torch.float16), ones(dtype=torch.float64)),
    "mul 0-dim by 0-dim": lambda k: k.mul(ones(), ones(dtype=torch.float64)),
    "mul float64 number": lambda k: k.mul(ones(3, dtype=torch.float64), 0.1),
    "mul int64 number": lambda k: k.mul(ones(3, dtype=torch.int64), 2**53 + 1),
    "mul complex number": lambda k: k.mul(ones(3), 1 - 2j),
    "mul empty": lambda k: k.mul(ones(0, 3), ones(1, 3)),
    "mul out resized": lambda k: k.mul(ones(2, 3), 2, out=ones(0)),
    "mul out cast": lambda k: k.mul(ones(3, dtype=torch.int8), 100, out=ones(3, dtype=torch.float64)),
    "mul in place": lambda k: k.mul(x := ones(2, 3), x, out=x),
    "select keywords": lambda k: k.index_select(input=ones(2, 3), dim=-1, index=at(2, 2, dtype=torch.int32)),
    "select 0-dim": lambda k: k.index_select(ones(), 0, at(0)),
    "select 0-dim index": lambda k: k.index_select(ones(3, 2), 0, at(1)[0]),
    "select nothing": lambda k: k.index_select(ones(3, 2), 0, at()),
    "select complex128": lambda k: k.index_select(ones(2, 3, dtype=torch.complex128) * 1j, -1, at(2, 0)),
    "select out resized": lambda k: k.index_select(ones(3, 2), 0, at(1), out=ones(0)),
    "add keywords": lambda k: k.index_add(input=ones(3), dim=0, index=at(1, 1), source=ones(2), alpha=0.5),
    "add truncated alpha": lambda k: k.index_add(x := ones(2, 2, dtype=torch.int32), 0, at(1), x[:1], alpha=2.5),
    "add 0-dim": lambda k: k.index_add(ones(), 0, at(0), ones()),
    "add 0-dim index": lambda k: k.index_add(ones(3, 2), 0, at(1)[0], ones(1, 2)),
    "add nothing": lambda k: k.index_add(ones(3, 2), 0, at(), ones(0, 2)),
    "add empty slices": lambda k: k.index_add(ones(3, 0), 0, at(1), ones(1, 0)),
    "add complex alpha": lambda k: k.index_add(ones(3, 2) * 1j, 0, at(1), ones(1, 2) * (1 + 1j), alpha=2j),
    "add infinite alpha": lambda k: k.index_add(ones(3, 20), 0, at(1), ones(1, 20), alpha=math.inf),
    "add out is input": lambda k: k.index_add(x := ones(3, 20), 1, at(1, 1), ones(3, 2), out=x),
    "add to itself": lambda k: k.index_add(x := ones(3, 20), 0, at(2, 2, 0), x),
}

REFUSALS = (RuntimeError, IndexError, TypeError)
REFUSED = {
    "permute repeated dim": lambda k: k.permute(ones(2, 3), (0, 0)),
    "permute too few dims": lambda k: k.permute(ones(2, 3), (0,)),
    "permute dim out of range": lambda k: k.permute(ones(2, 3), (0, 2)),
    "mul shapes": lambda k: k.mul(ones(2), ones(3)),
    "mul text": lambda k: k.mul(ones(2), "2"),
    "mul out narrower kind": lambda k: k.mul(ones(2), 2, out=ones(2, dtype=torch.int32)),
    "mul out expanded": lambda k: k.mul(ones(2), 2, out=ones(1).expand(2)),
    "mul out overlaps": lambda k: k.mul((x := ones(4))[1:], 2, out=x[:3]),
    "mul out transposes input": lambda k: k.mul((x := ones(2, 2)).T, 2, out=x),
    "mul out with grad": lambda k: k.mul(ones(2).requires_grad_(), 2, out=ones(2)),
    "select dim": lambda k: k.index_select(ones(2), 1, at(0)),
    "select float index": lambda k: k.index_select(ones(2), 0, ones(1)),
    "select matrix index": lambda k: k.index_select(ones(2), 0, at(0, 1).view(1, 2)),
    "select list index": lambda k: k.index_select(ones(2), 0, [0]),
    "select out dtype": lambda k: k.index_select(ones(2), 0, at(0), out=ones(1, dtype=torch.int32)),
    "select out is input": lambda k: k.index_select(x := ones(2), 0, at(1, 0), out=x),
    "select 0-dim twice": lambda k: k.index_select(ones(), 0, at(0, 0)),
    "add dtypes": lambda k: k.index_add(ones(2), 0, at(0), ones(1, dtype=torch.float64)),
    "add count": lambda k: k.index_add(ones(2), 0, at(0, 1), ones(1)),
    "add shapes": lambda k: k.index_add(ones(2, 3), 0, at(0), ones(1, 2)),
    "add rank": lambda k: k.index_add(ones(2, 3), 0, at(0), ones(1)),
    "add alpha text": lambda k: k.index_add(ones(2), 0, at(0), ones(1), alpha="1"),
    "add_ expanded": lambda k: k.index_add_(ones(1).expand(2), 0, at(0), ones(1)),
    "add_ to itself": lambda k: k.index_add_(x := ones(2), 0, at(1, 0), x),
    "add_ to a leaf": lambda k: k.index_add_(ones(2).clone().requires_grad_(), 0, at(0), ones(1)),
}


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")  # the interpreter multiplies 0 by infinity
@pytest.mark.usefixtures("inverting")
@pytest.mark.parametrize("call", TAKEN.values(), ids=TAKEN)
def test_takes_what_torch_takes(call):
    torch.testing.assert_close(call(kernels), call(Torch), rtol=0, atol=0)


@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_refuses_what_torch_refuses(call):
    with pytest.raises(REFUSALS) as refusal:
        call(Torch)
    with pytest.raises(refusal.type if DEVICE == "cpu" else REFUSALS):  # torch's own type varies by device
        call(kernels)


def test_a_product_lies_in_memory_as_torchs_does():
    x, y = ones(4, 5, 6), ones(6, 4, 5).permute(1, 2, 0)
    for left, right in [(x, y), (y, x), (y, 2), (y[0], x), (x[0], y), (x[:, :1], y), (y[::2], y[1::2])]:
        assert kernels.mul(left, right).stride() == torch.mul(left, right).stride()


@pytest.mark.usefixtures("either_method")
@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize(
    ("dtype", "small"), [(torch.float16, 2**-11), (torch.bfloat16, 2**-8), (torch.float64, 2**-50)]
)
def test_small_addends_are_not_lost(dtype, small, dim):
    """Added one at a time in a half type, or in float32 for float64, each would round away."""
    x = torch.ones(24, 24, dtype=dtype, device=DEVICE)
    result = kernels.index_add(x, dim, at(*[3] * 24), torch.full_like(x, small))
    assert result.select(dim, 3).tolist() == [1 + 24 * small] * 24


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


def test_gradients_match_torchs():
    def gradients(k):
        x, y, source = (tensor.clone().requires_grad_() for tensor in (ones(3, 4), ones(3), ones(2, 3)))
        total = k.index_add(k.mul(k.permute(x, (1, 0)), y), 0, at(3, 3), source, alpha=2)
        total = k.index_add_(k.mul(total, 3), 0, at(0, 1), source)
        return torch.autograd.grad(k.index_select(total, -1, at(2, 2, 0)), (x, y, source), ones(4, 3))

    torch.testing.assert_close(gradients(kernels), gradients(Torch), rtol=0, atol=0)


@pytest.mark.parametrize("add", [permute_first.index_add, permute_first.index_add_torch])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_permute_first_is_right_only_without_repeats(add, dim):
    x = ones(5, 4, 3).transpose(0, 2)
    source, before = x.narrow(dim, 0, 2), x.clone()
    assert torch.equal(add(x, dim, at(2, 0), source, alpha=2), x.index_add(dim, at(2, 0), source, alpha=2))
    assert not torch.equal(add(x, dim, at(1, 1), source), x.index_add(dim, at(1, 1), source))
    assert torch.equal(x, before)
