"""Suites become cases, in this process and with nothing measured."""

import sys

import pytest
import torch

from stridewatch import Operator
from stridewatch.cases import describe_case
from stridewatch.errors import InputError
from stridewatch_runners.cases.case import Group
from stridewatch_runners.cases.plan import plan as make_plan
from stridewatch_runners.cases.plan import shard
from stridewatch_runners.cases.shrink import shrink
from stridewatch_runners.measure.measuring import measure
from stridewatch_runners.measure.operands.problem import Arguments
from stridewatch_runners.measure.session import Session
from stridewatch_runners.sources.operator_file import load
from stridewatch_runners.sources.suite import offered
from tests.runners.outcomes import SUITES

CPU = torch.device("cpu")
RELEASED_IDS = {
    "planted.py": {
        "layouts [torch] (contiguous)": "a80ef13ba2eefe10",
        "layouts [torch] (x padded)": "8399752ad70e9c38",
        "layouts [right] (x offset)": "84c2e73be60b1f71",
        "faults [right] (contiguous)": "644cd1fbf64ea4ff",
        "faults [dies_when_timed] (contiguous)": "ef7afca4a9823697",
        "index_add [without_atomics] (source transposed)": "eca222ba9de1a0a0",
        "index_add [torch] (index stepped)": "46ff42b02b813624",
        "index_add [sorted] (source offset)": "be900a7652570301",
        "pairs [by_storage] (contiguous)": "5c79db2979f16fa8",
        "pairs [torch] (all pinned)": "a953f218aafebf17",
        "in_place [right] (y transposed)": "f98fc18be6112229",
        "in_place [torch] (y expanded)": "29f2cc5121fce238",
        "several [second_output_wrong] (parts.1 transposed)": "f43edad27f6f100e",
        "gradients_backward [right] (grad transposed)": "44c0e093f31602b1",
        "cancels [torch] (x expanded)": "ab9f48f74ea6bf93",
    },
    "index_add": {
        "index_add [torch] (1000x1000, float32, dim 0, contiguous)": "dc6e4546fc3e8f52",
        "index_add [permute_first] (1000x1000, float32, dim 1, all transposed)": "d93147dec2271b71",
        "index_add [permute_first] (20x36, float32, dim 0, input padded)": "3cb6bb7960e77069",
        "index_add [triton] (5x12x7, float16, dim 2, all transposed)": "abda895a1a27251f",
    },
    "softmax": {"softmax [torch] (1000x1000, float32, dim 0, contiguous)": "940a0c312ac0f480"},
}


def operator(**fields):
    defaults = {"inputs": lambda **_: torch.ones(2, 3), "reference": lambda x: x, "layouts": ["contiguous"]}
    return Operator("op", **defaults | fields)


def plan(*operators, filters=(), layouts=()):
    return make_plan(offered(Session(operators, CPU)), filters, layouts)


def impls(made):
    return [impl for group in made for impl in group.impls]


def test_parameters_are_spelled_as_json():
    [group] = plan(operator(params=[{"dtype": torch.float16, "shape": (2, 3), "f": abs, "top": float("inf")}]))
    assert group.case("torch").params == {
        "dtype": "float16",
        "shape": [2, 3],
        "f": "abs",
        "top": "inf",
        "layout": "contiguous",
    }


def test_an_impl_on_request_runs_only_when_named():
    costly = operator(impls={"costly": abs}, on_request=["costly"])
    assert impls(plan(costly)) == impls(plan(costly, filters=["layout=contiguous"])) == ["torch"]
    assert impls(plan(costly, filters=["impl=*"])) == ["torch", "costly"]


def test_strides_that_the_inputs_come_with_are_swept_too():
    made = plan(operator(inputs=lambda: torch.ones(4, 9)[:, 2:5], layouts=["given"]), layouts=["huge"])
    assert [group.arrangement.label for group in made] == ["contiguous", "x=given", "x=huge"]


def test_operators_of_one_name_share_the_reference():
    assert impls(plan(operator(impls={"a": abs}), operator(impls={"b": abs}))) == ["torch", "a", "b"]


def test_inputs_that_fail_at_one_point_cost_that_point():
    made = plan(operator(inputs=lambda n: torch.ones(n), params={"n": [-1, 2, 2]}))
    assert [(g.call.params["n"], g.settled and g.settled.status) for g in made] == [(2, None), (-1, "crashed")]


@pytest.mark.parametrize(
    ("operators", "words"),
    [
        ([operator(inputs=lambda: 1 / 0)], "could not be made: ZeroDivisionError"),
        ([operator(layouts=[{"y": "padded"}])], "fits no point; the operands are x"),
        ([operator(mutates=["y"])], "`mutates` names 'y'"),
        ([operator(impls={"a": abs}, unsupported=["paded"])], "no layout 'paded'"),
        ([operator(params={"p": [object()]})], "needs a lasting name"),
        ([operator(devices=["cuda"])], "no operator for the device cpu"),
    ],
)
def test_a_mistake_in_a_suite_is_named(operators, words):
    with pytest.raises(InputError, match=words):
        plan(*operators)


def test_of_two_operators_with_one_case_the_second_is_refused():
    made = plan(operator(impls={"a": abs}, params={"n": [1]}), operator(impls={"a": abs}, params={"n": [1]}))
    assert [bool(group.settled) for group in made] == [False, True]
    assert "another operator has the case" in made[1].settled.message


def test_a_filter_that_matches_nothing_is_an_error():
    with pytest.raises(InputError, match="no case matches"):
        plan(operator(), filters=["impl=absent"])


def test_a_file_needs_an_operator(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "empty.py").write_text("x = [1]")
    with pytest.raises(InputError, match=r"defines no stridewatch\.Operator"):
        load(str(tmp_path / "empty.py"), CPU)


@pytest.mark.parametrize("suite", RELEASED_IDS)
def test_cases_keep_the_ids_that_0_1_0_gave_them(suite, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    operators = load(str(SUITES / suite) if suite.endswith(".py") else suite, CPU).operators
    ids = {describe_case(case): case.id for group in plan(*operators) for case in group.cases}
    assert RELEASED_IDS[suite].items() <= ids.items()


def test_a_case_survives_json():
    made = plan(operator(layouts=["default"], impls={"a": abs}, unsupported=["padded"], backward=True))
    assert [Group.model_validate_json(group.model_dump_json()) for group in made] == made


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_shards_hold_each_case_once_and_keep_a_point_together(count):
    made = plan(operator(params={"n": range(5)}, layouts=["padded"], impls={"a": abs}, unsupported=["padded"]))
    shards = [shard(made, index, count) for index in range(count)]
    assert sorted(c.id for part in shards for g in part for c in g.cases) == sorted(c.id for g in made for c in g.cases)
    assert sum(len({group.call.point for group in part}) for part in shards) == 5


def test_a_failing_case_shrinks_in_this_process():
    def faulty(x, y, *, by):
        return (x + y) * by + (y.stride(1) > 1 and len(y) > 2)

    adds = operator(
        inputs=lambda: Arguments((torch.randn(40, 24), torch.randn(40, 24)), {"by": 2}),
        reference=lambda x, y, *, by: (x + y) * by,
        impls={"faulty": faulty},
        layouts=["transposed"],
        timed=False,
    )
    session = Session([adds], CPU)
    [group] = plan(adds, filters=["impl=faulty layout=all=*"])
    small = shrink(group, lambda candidate: next(measure(session, candidate)).status == "incorrect")
    assert (small.arrangement.label, small.call.operands["y"].shape) == ("y=transposed", (3, 2))
