import itertools
import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import stridewatch
from tests.runners.testing.project import library

pytestmark = pytest.mark.usefixtures("one_thread")


def values():
    return torch.arange(24.0).reshape(4, 6) / 7


def failure(*args, **kwargs):
    with pytest.raises(AssertionError) as raised:
        stridewatch.assert_layouts(*args, **kwargs)
    return str(raised.value)


def test_the_error_names_each_failing_layout_and_where_it_differs():
    lines = failure(library.scale, [values()], {"by": 3}).splitlines()[1:]
    assert [line.split(":")[0].strip() for line in lines] == ["x=transposed", "x=padded", "x=stepped"]
    assert "22 of 24 elements" in lines[0]
    assert "the first, at [0, 1]" in lines[0]


def test_a_gradient_is_checked_where_there_is_one():
    stridewatch.assert_layouts(library.square, [values()])
    assert "grad=transposed (backward): " in failure(library.square, [values().requires_grad_()])
    with torch.no_grad():
        stridewatch.assert_layouts(library.square, [values().requires_grad_()])


def test_the_gradient_of_a_call_in_place_is_checked():
    class Doubling(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(2)

        @staticmethod
        def backward(ctx, grad):
            return 2 * grad.view(-1).view(grad.shape)

    assert "grad=transposed (backward): " in failure(Doubling.apply, [values().requires_grad_() + 1])


def test_a_write_is_owed_in_every_layout_by_a_call_that_works_in_place():
    def rotate(x, inplace=False):
        return x.contiguous().mul_(2).view(x.shape)

    def rotate_(x):
        return rotate(x)

    stridewatch.assert_layouts(rotate, [values()])
    stridewatch.assert_layouts(rotate, [values().requires_grad_() + 1])
    for call in ((rotate_, [values()]), (rotate, [values(), True]), (lambda x: x.contiguous().mul_(2), [values()])):
        assert "when contiguous, it writes to `x`" in failure(*call)
    assert "x=transposed: " in failure(lambda x: rotate(library.scale(x)), [values()])


def attend(key, cache):
    cache[: len(key)] = key
    return cache.sum(0)


def test_an_update_is_owed_to_an_operand_that_is_named_as_state():
    def normalize(x, running_mean):
        running_mean.contiguous().lerp_(x.detach().mean(0), 0.1)
        return x - x.mean(0)

    def double(x, out):
        return torch.mul(x, 2, out=out.contiguous()), x.sum()

    assert "leaves in `running_mean`" in failure(normalize, [values().requires_grad_(), torch.zeros(6)])
    assert "cache=transposed: " in failure(
        lambda key, cache: attend(key, cache.contiguous()), [-values()[:2], values()]
    )
    assert "out=transposed: " in failure(double, [values()], {"out": torch.zeros(4, 6)})
    stridewatch.assert_layouts(attend, [-values()[:2].requires_grad_(), values()])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, logits: attend(x, logits.contiguous()),
        lambda x, intermediate_cache: attend(x, intermediate_cache.contiguous()),
        lambda x, out: attend(x, out.contiguous()),
        lambda x, hidden_state: attend(x, hidden_state.contiguous()),
        lambda x, state: (attend(x, state := state.contiguous()), state),
    ],
)
def test_scratch_and_state_that_is_handed_back_owe_no_write(function):
    stridewatch.assert_layouts(function, [-values()[:2], values()])


def test_rounding_that_a_random_call_amplifies_is_no_other_distribution():
    torch.manual_seed(0)
    block = torch.nn.Sequential(torch.nn.BatchNorm1d(8), torch.nn.Linear(8, 8), torch.nn.Dropout(0.2))
    stridewatch.assert_layouts(block, [torch.randn(16, 8) * 3])


def dropout(x, seed):
    generator = torch.Generator().manual_seed(seed)
    return x * torch.empty_like(x).bernoulli_(0.5, generator=generator)


def dropout_from_a_forked_generator(x):
    with torch.random.fork_rng():
        torch.manual_seed(3)
        return F.dropout(x)


class Dropout(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dropout_seed = 3

    def forward(self, x):
        return dropout(x, self.dropout_seed)


class Redrawing(torch.autograd.Function):
    """Its backward pass draws the mask again, in the gradient's memory order."""

    @staticmethod
    def forward(ctx, x, seed):
        ctx.seed = seed
        return dropout(x, seed)

    @staticmethod
    def backward(ctx, grad):
        return dropout(grad, ctx.seed), None


def test_a_seed_may_give_other_numbers_in_another_layout():
    x = torch.randn(16, 24, generator=torch.Generator().manual_seed(0))
    stridewatch.assert_layouts(dropout, [x, 3])
    stridewatch.assert_layouts(Dropout(), [x])
    stridewatch.assert_layouts(lambda x: dropout(x, 3), [x])
    stridewatch.assert_layouts(dropout_from_a_forked_generator, [x.clone().requires_grad_()])
    assert "x=transposed: " in failure(lambda x: library.scale(dropout(x, 3)), [x])
    assert "x=transposed: " in failure(lambda x, seed: dropout(library.scale(x), seed), [x], {"seed": 3})
    lines = failure(Redrawing.apply, [x.requires_grad_(), 3]).splitlines()[1:]
    assert {line.split(":")[0].strip() for line in lines} == {"x=transposed (backward)", "grad=transposed (backward)"}


def test_a_seed_that_changes_nothing_excuses_nothing():
    assert "x=transposed: 22 of 24 elements" in failure(lambda x, seed: library.scale(x), [values(), 3])
    stridewatch.assert_layouts(lambda x, seed: x / x + seed, [values(), 3], reference=lambda x, seed: seed + x / x)


def test_tensors_are_found_in_any_object_that_is_returned():
    def quantize(x):
        return SimpleNamespace(parts=[SimpleNamespace(data=library.scale(x))], strides=x.stride())

    assert "x=transposed: 22 of 24 elements" in failure(quantize, [values()])


def test_a_float_is_compared_unless_it_changes_from_call_to_call():
    ticks = itertools.count(100.0)
    stridewatch.assert_layouts(lambda x: (x + 1, next(ticks) * x.stride(1)), [values()])
    assert "x=transposed: " in failure(lambda x: library.scale(x)[0, 1].item(), [values()])


def test_a_long_list_is_varied_as_a_whole_and_in_its_first_items():
    lines = failure(lambda xs: [library.scale(x) for x in xs], [[values() for _ in range(13)]]).splitlines()[1:]
    assert {line.split("=")[0].strip() for line in lines} == {"xs.0", "xs.1", "all"}


def test_only_a_reference_makes_the_contiguous_answer_wrong():
    stridewatch.assert_layouts(library.always_wrong_softmax, values())
    assert "contiguous: " in failure(library.always_wrong_softmax, [values()], reference=lambda x: x.softmax(-1))
    stridewatch.assert_layouts(library.guarded, [values()], reference=lambda x: x + x)


def test_an_accident_fails_and_a_refusal_does_not():
    stridewatch.assert_layouts(library.refusing, [values()])
    assert "x=transposed: RuntimeError" in failure(library.viewing, [values()])


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (torch.Tensor.add_, [values(), values()]),
        (torch.matmul, [values().bfloat16(), values().T.bfloat16()]),
        (torch.cat, [[values(), values()]]),
        (F.cross_entropy, [values().requires_grad_(), torch.tensor([0, 5, 2, 2])]),
        (F.dropout, [values().requires_grad_()]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_torchs_own_functions_pass(function, args):
    stridewatch.assert_layouts(function, args)


def test_nothing_of_the_callers_is_touched():
    module, x = torch.nn.Sequential(torch.nn.BatchNorm1d(6), torch.nn.Dropout()), values()
    states = torch.get_rng_state(), random.getstate(), np.random.get_state()[1].copy()
    stridewatch.assert_layouts(module, [x])
    stridewatch.assert_layouts(torch.Tensor.neg_, [x])
    assert (torch.equal(x, values()), module[0].num_batches_tracked, module[0].weight.grad) == (True, 0, None)
    assert (torch.get_rng_state().equal(states[0]), random.getstate()) == (True, states[1])
    assert (np.random.get_state()[1] == states[2]).all()


def test_a_compiled_function_does_not_run_out_of_compilations():
    compiled = torch.compile(lambda x: x + 1, backend="eager", fullgraph=True, dynamic=False)
    with torch._dynamo.config.patch(recompile_limit=2):
        stridewatch.assert_layouts(compiled, [values()])
        assert compiled(torch.ones(3)).tolist() == [2, 2, 2]


def test_what_cannot_be_checked_does_not_pass():
    assert "could not be checked" in failure(torch.mm, [values(), values()])
    with pytest.raises(TypeError, match="no tensor"):
        stridewatch.assert_layouts(abs, [1])
