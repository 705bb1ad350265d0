import subprocess
import sys

import pytest

from stridewatch import Operator
from stridewatch.errors import InputError


def operator(**fields):
    return Operator("op", **{"inputs": tuple, "reference": abs, "impls": {"mine": abs}} | fields)


def test_parameters_are_crossed_or_listed():
    assert operator(params={"a": range(2), "b": ["x"]}).points == [{"a": 0, "b": "x"}, {"a": 1, "b": "x"}]
    assert operator(params=[{"shape": [2, 3]}]).points == [{"shape": [2, 3]}]
    assert operator().points == [{}]


def test_an_impl_named_torch_is_timed_in_the_reference_s_place():
    assert operator().contenders == {"torch": abs, "mine": abs}
    assert operator(impls={"torch": round}).contenders == {"torch": round}
    assert operator(time_reference=False).contenders == {"mine": abs}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"params": {"n": 1024}}, "needs a list of values"),
        ({"params": {"n": []}}, "gives no point"),
        ({"params": {"layout": ["a"]}}, "rename yours"),
        ({"impls": [abs]}, "must be a dict"),
        ({"impls": {"mine": 3}}, "not callable"),
        ({"inputs": (1, 2)}, "must be a function"),
        ({"layouts": "padded"}, "must be a list"),
        ({"unsupported": {"other": ["padded"]}}, "no impl 'other'"),
        ({"unsupported": "padded"}, "lists of layouts"),
        ({"rtol": -1}, "zero or more"),
        ({"devices": ["tpu"]}, "`cpu` and `cuda`"),
    ],
)
def test_a_mistake_is_named(fields, words):
    with pytest.raises(InputError, match=words):
        operator(**fields)


def test_neither_an_operator_nor_the_supervisor_imports_torch():
    code = "import sys, stridewatch.operators, stridewatch_runners.commands.bench; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
