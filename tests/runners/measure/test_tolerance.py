"""Right answers by other routes pass, and small real faults do not."""

import numpy as np
import pytest
import torch

from stridewatch import Operator
from stridewatch_runners.measure.checking.expected import expect
from stridewatch_runners.measure.operands.problem import Problem

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


@pytest.fixture(autouse=True)
def seeded(one_thread):
    torch.manual_seed(0)


def mismatch(reference, got, *arguments, **options):
    problem = Problem(Operator("op", inputs=tuple, reference=reference, **options), arguments, torch.device("cpu"))
    [target] = expect(problem, problem.values).outputs
    wrong = None if target.misfit(got) else target.wrong(got)
    return target.misfit(got) or (None if wrong is None else target.describe(got, wrong))


def running_sum(x):
    """The least accurate sum that a right kernel uses: one float32 accumulator, in order."""
    wide = x if x.dtype == torch.float64 else x.float()
    return torch.from_numpy(np.cumsum(wide.numpy(), axis=-1)[..., -1].copy()).to(x.dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(64, 100), (8, 50_000), (1, 1_000_000)])
def test_a_running_sum_passes(dtype, shape):
    x = torch.randn(shape).to(dtype)
    assert mismatch(lambda x: x.sum(-1), running_sum(x), x) is None


@pytest.mark.parametrize("dtype", FLOATS)
def test_other_formulas_pass(dtype):
    x = torch.randn(50, 300).to(dtype)
    assert mismatch(lambda x: x.softmax(1), x.exp() / x.exp().sum(1, keepdim=True), x) is None
    assert mismatch(torch.tanh, 2 * torch.sigmoid(2 * x) - 1, x) is None
    assert mismatch(lambda x: x @ x.T, (x.double() @ x.double().T).to(dtype), x) is None


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_atomics_in_another_order_pass_and_other_rows_stay_strict(dtype):
    def add_one_by_one(x, source):
        out = x.clone()
        for row in source:
            out[7] += row
        return out

    x, source = torch.randn(500, 64).to(dtype), torch.randn(1000, 64).to(dtype)
    got = add_one_by_one(x, source.flip(0))
    assert mismatch(add_one_by_one, got, x, source) is None
    got[100] += 2
    assert "within [100:101, 0:64]" in mismatch(add_one_by_one, got, x, source)


@pytest.mark.parametrize(("dtype", "error"), list(zip(FLOATS, [1e-8, 2e-4, 0.02, 0.1], strict=True)))
def test_a_small_bias_is_caught(dtype, error):
    x = torch.randn(1000).to(dtype)
    assert mismatch(torch.exp, x.exp() * (1 + error), x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_dropped_term_is_caught(dtype):
    x = torch.randn(64, 257).to(dtype)
    assert mismatch(lambda x: x.sum(1), x[:, :-1].sum(1), x)


def test_infinities_and_nans_must_be_where_the_reference_has_them():
    x = torch.tensor([-1.0, 0.0, 1.0, 2.0])
    assert mismatch(torch.log, x.log(), x) is None
    assert mismatch(torch.log, x.log().nan_to_num(), x).startswith("2 of 4")


def test_an_infinity_passes_where_only_the_precise_answer_has_it():
    def overflows_if_wide(x):
        return (x * 1e-4 * 1e-4 * 1e4 * 1e4 * 200).exp()

    x = torch.ones(1).half()
    assert (overflows_if_wide(x).item(), mismatch(overflows_if_wide, x / 0, x)) == (1, None)
    assert mismatch(overflows_if_wide, -x / 0, x) == "the output is -inf and should be inf"


def test_integers_are_exact_unless_the_suite_allows_more():
    x = torch.arange(2**60, 2**60 + 4)
    assert mismatch(torch.clone, x + 1, x).startswith("4 of 4")
    assert mismatch(torch.clone, torch.arange(4) + 1, torch.arange(4), atol=1) is None


def test_the_suite_s_tolerances_replace_the_defaults():
    x = torch.randn(100)
    assert mismatch(torch.clone, x * 1.01, x, rtol=0.02) is None
    assert mismatch(torch.clone, x * (1 + 1e-6), x, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.float8_e4m3fn, torch.bool, torch.uint8])
def test_other_dtypes(dtype):
    x = (torch.rand(40) < 0.5).float().mul(8).to(dtype)
    assert mismatch(torch.clone, x.clone(), x) is None
    assert mismatch(torch.clone, torch.zeros_like(x), x)
