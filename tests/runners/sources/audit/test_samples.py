"""Fitting, choosing and growing samples, with no OpInfo."""

import pickle
import sys

import pytest
import torch

from stridewatch_runners.sources.audit.adapting import CPU, adapted, coarsened, reshaped, with_gradients
from stridewatch_runners.sources.audit.aten import family_name
from stridewatch_runners.sources.audit.choosing import choose, deepest, distinct
from stridewatch_runners.sources.audit.growing import grown
from stridewatch_runners.sources.audit.samples import Sample, stored

aten = torch.ops.aten


def sample(**arguments):
    return Sample(stored(arguments))


def values(*shape):
    return torch.arange(1.0, torch.Size(shape).numel() + 1).view(shape)


def test_forms_of_an_operator_share_a_family():
    assert {family_name(name) for name in ("add.Tensor", "add_.Scalar", "add.out")} == {"add"}
    assert family_name("__ior__.Tensor") == family_name("__or__.Scalar") == "__or__"


@pytest.mark.parametrize(
    ("overload", "args"),
    [(aten.add.out, "other=(4) out=(3x4)"), (aten.add_.Tensor, "other=(4)"), (aten.add.Scalar, "other=1")],
)
def test_a_call_is_fitted_to_the_other_forms(overload, args):
    fitted = adapted(overload, aten.add.Tensor, sample(self=values(3, 4), other=values(4)), [torch.float32])
    assert fitted.describe() == {"shape": [3, 4], "args": args}


def test_a_call_that_torch_refuses_is_dropped():
    assert adapted(aten.add_.Tensor, aten.add.Tensor, sample(self=values(4), other=values(3, 4)), []) is None


def test_a_float32_sample_stands_for_every_float_type():
    built = sample(self=values(2), index=torch.tensor([1]), dtype=torch.float32).build("bfloat16", CPU)
    assert (built["self"].dtype, built["index"].dtype, built["dtype"]) == (torch.bfloat16, torch.int64, torch.bfloat16)


def test_a_sample_that_could_hide_a_fault_is_not_swept():
    calls = [
        sample(self=values(*shape), shifts=[by]) for shape, by in (((5,), 1), ((3, 4), 0), ((0, 4), 1), ((3, 4), 1))
    ]
    first, *others = choose(distinct([adapted(aten.roll.default, aten.roll.default, call, []) for call in calls]))
    assert (first.role, first.describe()) == ("swept", {"shape": [3, 4], "args": "shifts=[1]"})
    assert [other.role for other in others] == ["varied"] * 3


def test_of_two_samples_of_one_case_the_one_that_could_show_a_fault_is_kept():
    calls = [sample(self=values(3, 4), other=values(3, 4) + apart) for apart in (1, 0)]
    [kept] = distinct([adapted(aten.equal.default, aten.equal.default, call, []) for call in calls])
    assert aten.equal(**kept.build("float32", CPU))


def test_an_elementwise_vector_is_also_a_matrix_and_an_image():
    assert [len(other.shapes[0]) for other in reshaped(aten.exp.default, sample(self=values(20)))] == [2, 4]


def test_only_what_has_a_gradient_is_differentiated():
    call = sample(self=values(3, 4), dim=0, index=torch.tensor([1]))
    assert with_gradients(aten.index_select.default, call).differentiable == ("self",)


def test_a_grown_sample_goes_along_each_dim_and_repeats_no_index():
    call = sample(self=values(3, 4), dim=0, index=torch.tensor([[0, 1], [1, 2]]), src=values(2, 2))
    larger = grown(aten.scatter.src, [call])
    assert [each.arguments["dim"] for each in larger] == [0, 1]
    index = larger[0].build("float32", CPU, larger[0].side_for(10_000))["index"]
    assert all(index.sort(dim).values.movedim(dim, 1).equal(torch.arange(100).expand(100, 100)) for dim in (0, 1))


def test_shapes_among_the_arguments_grow_too_and_an_outer_product_does_not():
    [larger] = grown(aten.rms_norm.default, [sample(input=values(3, 4), normalized_shape=[4])])
    assert larger.describe(64) == {"shape": [64, 64], "args": "normalized_shape=[64]"}
    assert grown(aten.outer.default, [sample(self=values(3), vec2=values(4))]) == []


def test_a_sample_opens_in_a_program_that_has_no_torch_in_its_main_module(monkeypatch):
    arguments = {"memory_format": torch.channels_last, "dtype": torch.int8, "layout": torch.strided, "device": CPU}
    with monkeypatch.context() as gathering:
        gathering.setattr(sys.modules["__main__"], "torch", torch, raising=False)
        kept = pickle.dumps(sample(**arguments))
    assert pickle.loads(kept).arguments == arguments


def test_a_backward_sample_is_not_grown_past_a_shape_that_stays():
    windows = sample(grad_in=values(4, 3), input_sizes=[1000], dim=0, size=3, step=300)
    assert grown(aten.unfold_backward.default, [windows]) == []
    for size, step in ((3, 1), (1, 3)):
        windows = sample(grad_in=values(2, 4, size), input_sizes=[4, 4], dim=0, size=size, step=step)
        assert grown(aten.unfold_backward.default, [windows]) == []
    sliced = sample(grad_output=values(4, 3), input_sizes=[4, 3], dim=0, start=0, end=2**62, step=1)
    assert grown(aten.slice_backward.default, [sliced])


def test_an_out_can_still_be_resized_once_it_is_stored():
    stored({"out": (out := torch.empty(0))})
    assert torch.neg(values(3), out=out).tolist() == [-1, -2, -3]


@pytest.mark.parametrize(
    ("overload", "arguments"),
    [
        (aten.logical_and.default, {"other": values(6, 5)}),
        (aten.eq.Tensor, {"other": -values(6, 5)}),
        (aten.all.dim, {"dim": 1}),
        (aten.any.dim, {"dim": 1}),
        (aten.isinf.default, {}),
        (aten.count_nonzero.default, {"dim": 1}),
    ],
)
def test_a_test_or_a_count_gets_values_on_which_its_answers_vary(overload, arguments):
    torch.manual_seed(0)
    call = sample(self=values(6, 5), **arguments)
    usual = overload(**call.build("float32", CPU))
    [kept] = distinct(
        [adapted(overload, overload, each, []) for each in (call, *coarsened(overload, call, [usual.dtype]))]
    )
    assert (len(usual.unique()), len(overload(**kept.build("float32", CPU)).unique()) > 1) == (1, True)


def test_an_operator_that_needs_its_values_in_order_keeps_them():
    call = sample(self=values(5), boundaries=values(4))
    assert list(coarsened(aten.bucketize.Tensor, call, [torch.int64])) == []


def test_only_a_sample_of_a_new_rank_is_added_for_its_depth():
    calls = [sample(self=values(*shape)) for shape in ((2, 3, 4), (2, 1, 2, 3), (2, 2, 2, 3))]
    assert (deepest(calls, 3), deepest(calls, 4)) == (calls[2:], [])
