"""A number is one parameter, whether or not a file saved it as text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.importers.names import retyped
from tests.core.importers.samples import v3_record
from tests.core.importers.test_formats import rows, said

LIGER = {"kernel_name": "a", "kernel_provider": "liger", "metric_name": "speed", "metric_unit": "ms"}
LIGER |= {"x_name": "T", "x_value": 8, "y_value_50": 1.5}
FILES = {
    "table": lambda n: [{"op": "a", "params": {"n": n, "shape": [n, 2]}, "time_ms": 1.5}],
    "pytest": lambda n: {"benchmarks": [{"fullname": "t[1024]", "params": {"n": n}, "stats": {"median": 1}}]},
    "bencher": lambda n: {"a": [{"parameters": {"n": n}, "measures": {"latency": {"value": 1}}}]},
    "pytorch-v3": lambda n: [v3_record("a_latency", [1], shape=[[n, 2]])],
    "liger": lambda n: [LIGER | {"extra_benchmark_config_str": json.dumps({"n": n})}],
}


@pytest.mark.parametrize("file", FILES.values(), ids=FILES)
def test_text_and_number_are_one_case_unless_types_are_kept(read, file):
    assert read(file("1024")).runs == read(file(1024)).runs
    assert "--keep-types" in said(read(file("1024")))
    assert "--keep-types" not in said(read(file(1024)))
    assert "'1024'" in repr(rows(read(file("1024"), keep_types=True))[0][2])


@given(st.booleans() | st.integers(-(2**62), 2**62) | st.floats(1e-30, 1e30))
def test_a_printed_value_is_the_value(value):
    assert retyped(str(value)) == retyped(json.dumps(value)) == value


@pytest.mark.parametrize("text", ["007", "1.10", "1,024", "12e4567", "nan", "", "1.2.3"])
def test_other_text_stays_text(text):
    assert retyped(text) == text
