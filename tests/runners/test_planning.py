"""Suites become cases, in this process and with nothing measured."""

import sys
from multiprocessing import Pipe

import pytest
import torch

from stridewatch import Operator
from stridewatch.errors import InputError
from stridewatch_runners.protocol import MakePlan, Start
from stridewatch_runners.worker.plan import make_plan
from stridewatch_runners.worker.session import Session
from stridewatch_runners.worker.suite import Suite, load_suite


def operator(**fields):
    defaults = {"inputs": lambda **_: torch.ones(2, 3), "reference": lambda x: x, "layouts": ["contiguous"]}
    return Operator("op", **defaults | fields)


def plan(*operators, filters=(), layouts=()):
    ours, _theirs = Pipe()
    session = Session(torch.device("cpu"), Suite(None, list(operators), []), Start(suite=""), ours)
    return make_plan(session, MakePlan(filters=list(filters), layouts=list(layouts)))


def impls(made):
    return [impl for group in made.groups for impl in group.impls]


def test_parameters_are_spelled_as_json():
    [group] = plan(operator(params=[{"dtype": torch.float16, "shape": (2, 3), "f": abs, "top": float("inf")}])).groups
    assert group.params == {"dtype": "float16", "shape": [2, 3], "f": "abs", "top": "inf", "layout": "contiguous"}


def test_an_impl_on_request_runs_only_when_named():
    costly = operator(impls={"costly": abs}, on_request=["costly"])
    assert impls(plan(costly)) == impls(plan(costly, filters=["layout=contiguous"])) == ["torch"]
    assert impls(plan(costly, filters=["impl=*"])) == ["torch", "costly"]


def test_strides_that_the_inputs_come_with_are_swept_too():
    made = plan(operator(inputs=lambda: torch.ones(4, 9)[:, 2:5], layouts=["given"]), layouts=["huge"])
    assert [group.params["layout"] for group in made.groups] == ["contiguous", "x=given", "x=huge"]


def test_operators_of_one_name_share_the_reference():
    assert impls(plan(operator(impls={"a": abs}), operator(impls={"b": abs}))) == ["torch", "a", "b"]


def test_inputs_that_fail_at_one_point_cost_that_point():
    made = plan(operator(inputs=lambda n: torch.ones(n), params={"n": [-1, 2, 2]}))
    assert [(result.case.params["n"], result.status) for result in made.settled] == [(-1, "crashed")]
    assert [group.params["n"] for group in made.groups] == [2]


@pytest.mark.parametrize(
    ("operators", "words"),
    [
        ([operator(inputs=lambda: 1 / 0)], "could not be made: ZeroDivisionError"),
        ([operator(layouts=[{"y": "padded"}])], "fits no point; the operands are x"),
        ([operator(mutates=["y"])], "`mutates` names 'y'"),
        ([operator(impls={"a": abs}, unsupported=["paded"])], "no layout 'paded'"),
        ([operator(params={"p": [object()]})], "needs a lasting name"),
        ([operator(devices=["cuda"])], "no operator for the device cpu"),
        ([operator(impls={"a": abs}), operator(impls={"a": abs})], "another operator has the case"),
    ],
)
def test_a_mistake_in_a_suite_is_named(operators, words):
    with pytest.raises(InputError, match=words):
        plan(*operators)


def test_a_filter_that_matches_nothing_is_an_error():
    with pytest.raises(InputError, match="no case matches"):
        plan(operator(), filters=["impl=absent"])


def test_a_file_needs_an_operator(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "empty.py").write_text("x = [1]")
    with pytest.raises(InputError, match=r"defines no stridewatch\.Operator"):
        load_suite(str(tmp_path / "empty.py"))
