import math

import pytest
import torch

import stridewatch_kernels as kernels
from stridewatch_kernels.operators.index_add.plan import Addition, plan_add
from stridewatch_kernels.shared.plans.card import H100
from stridewatch_kernels.shared.plans.geometry import Operand
from tests.kernels.problems import OPERATORS, reference_index_add
from tests.kernels.support import DEVICE, assert_refused, assert_taken, at, contiguous, counting, ones, whole_numbers

TAKEN = {
    "keywords": lambda k: k.index_add(input=ones(3), dim=0, index=at(1, 1), source=ones(2), alpha=0.5),
    "truncated alpha": lambda k: k.index_add(x := ones(2, 2, dtype=torch.int32), 0, at(1), x[:1], alpha=2.5),
    "0-dim": lambda k: k.index_add(ones(), 0, at(0), ones()),
    "0-dim index": lambda k: k.index_add(ones(3, 2), 0, at(1)[0], ones(1, 2)),
    "nothing": lambda k: k.index_add(ones(3, 2), 0, at(), ones(0, 2)),
    "empty slices": lambda k: k.index_add(ones(3, 0), 0, at(1), ones(1, 0)),
    "complex alpha": lambda k: k.index_add(ones(3, 2) * 1j, 0, at(1), ones(1, 2) * (1 + 1j), alpha=2j),
    "infinite alpha": lambda k: k.index_add(ones(3, 20), 0, at(1), ones(1, 20), alpha=math.inf),
    "out is input": lambda k: k.index_add(x := ones(3, 20), 1, at(1, 1), ones(3, 2), out=x),
    "to itself": lambda k: k.index_add(x := ones(3, 20), 0, at(2, 2, 0), x),
}
REFUSED = {
    "dtypes": lambda k: k.index_add(ones(2), 0, at(0), ones(1, dtype=torch.float64)),
    "count": lambda k: k.index_add(ones(2), 0, at(0, 1), ones(1)),
    "shapes": lambda k: k.index_add(ones(2, 3), 0, at(0), ones(1, 2)),
    "rank": lambda k: k.index_add(ones(2, 3), 0, at(0), ones(1)),
    "alpha text": lambda k: k.index_add(ones(2), 0, at(0), ones(1), alpha="1"),
    "in place, expanded": lambda k: k.index_add_(ones(1).expand(2), 0, at(0), ones(1)),
    "in place, to itself": lambda k: k.index_add_(x := ones(2), 0, at(1, 0), x),
    "in place, to a leaf": lambda k: k.index_add_(ones(2).clone().requires_grad_(), 0, at(0), ones(1)),
}


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")  # the interpreter multiplies 0 by infinity
@pytest.mark.usefixtures("inverting")
@pytest.mark.parametrize("call", TAKEN.values(), ids=TAKEN)
def test_takes_what_torch_takes(call):
    assert_taken(call)


@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_refuses_what_torch_refuses(call):
    assert_refused(call)


@pytest.mark.usefixtures("inverting")
@pytest.mark.parametrize("seed", range(25))
def test_random_layouts_through_the_inverted_index(seed):
    OPERATORS["index_add"](seed, 3000).check()


@pytest.mark.usefixtures("inverting")
@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("transposed", ["", "x", "source", "x source"])
def test_index_add_with_lists_and_overflow(dim, transposed):
    index = torch.tensor([5, 6, 6, 7, 7, 7, 4, 39] + [21] * 9 + [22] * 7, device=DEVICE)
    x, source = counting(40, 40), counting(40, 40).narrow(dim, 0, len(index)).contiguous()
    x, source = (t.T.contiguous().T if name in transposed else t for name, t in [("x", x), ("source", source)])
    assert torch.equal(kernels.index_add(x, dim, index, source, alpha=3), reference_index_add(x, dim, index, source, 3))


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


def test_a_transposed_source_is_read_along_its_lines():
    whole, source = contiguous((4096, 4096), 4), Operand((1, 2048), 4)
    plan = plan_add(Addition((4096, 4096), 0, 2048, whole, whole, source, Operand((1,), 8), H100, in_place=False))
    assert not plan.copy
    assert plan.by_source.gather.tiling.operands[4].vector == 4


@pytest.mark.gpu
@pytest.mark.usefixtures("inverting")
@pytest.mark.parametrize("seed", range(2000, 2060))
def test_large_random_layouts_through_the_inverted_index(seed):
    OPERATORS["index_add"](seed, 1_000_000).check()


@pytest.mark.gpu
@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("targets", [1, 7, 100, 2048])
def test_repeats_race_for_lists_and_slots(dim, targets):
    x, source = (whole_numbers(2048, 2048, dtype=torch.float16) for _ in range(2))
    for _ in range(10):
        index = torch.randint(targets, (2048,), device="cuda")
        assert torch.equal(kernels.index_add(x, dim, index, source), reference_index_add(x, dim, index, source))


@pytest.mark.gpu
@pytest.mark.parametrize("count", [16384, 32768])
def test_no_source_is_lost_while_a_slot_opens(count):
    """At these lengths a block of the index is shorter than a program, so several warps hold each element."""
    x, source = torch.zeros(64, 32, device="cuda"), torch.ones(count, 32, device="cuda")
    indices = [torch.randint(targets, (count,), device="cuda") for targets in (1, 8, 64)]
    totals = torch.stack([kernels.index_add(x, 0, index, source).sum() for index in indices * 200])
    assert totals.unique().tolist() == [source.numel()]


@pytest.mark.gpu
def test_streams_share_no_state():
    x, source = whole_numbers(1024, 1024), whole_numbers(512, 1024)
    indices = [torch.randint(targets, (512,), device="cuda") for targets in (1024, 3, 1024, 40) * 4]
    torch.cuda.synchronize()
    results = []
    for index in indices:
        with torch.cuda.stream(torch.cuda.Stream()):
            results.append(kernels.index_add(x, 0, index, source))
    torch.cuda.synchronize()
    assert all(torch.equal(got, x.index_add(0, index, source)) for got, index in zip(results, indices, strict=True))
