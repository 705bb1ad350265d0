import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.cases import describe_case, layout_label, operand_layouts
from stridewatch.errors import InputError
from stridewatch.runfiles import read_run, write_run
from stridewatch.schema.case import Case
from stridewatch.schema.run import Result, Run
from tests.builders import result, run

text = st.text(st.characters(exclude_characters="\x00", exclude_categories=["Cs"]), max_size=12)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text
params = st.dictionaries(text, scalars | st.lists(scalars, max_size=3), max_size=4)


@given(params)
def test_a_cases_id_survives_json_and_any_order_of_its_parameters(values):
    case = Case(op="mul", impl="torch", params=values)
    assert Case(op="mul", impl="torch", params=dict(reversed(values.items()))).id == case.id
    assert Case.model_validate_json(case.model_dump_json()).id == case.id
    assert Case(op="mul", impl="triton", params=values).id != case.id


def test_case_ids_never_change():
    # Stored series, and users' `id=` filters, depend on them.
    case = Case(op="index_add", impl="triton", params={"shape": [4, 4], "layout": "input=transposed"})
    assert case.id == "a687711bce7d18d9"


@given(
    st.dictionaries(st.sampled_from(["input", "source", "all"]), st.sampled_from(["contiguous", "padded", "offset"]))
)
def test_a_layout_label_reads_back(layouts):
    case = Case(op="mul", impl="torch", params={"layout": layout_label(layouts)})
    assert operand_layouts(case) == {name: layout for name, layout in layouts.items() if layout != "contiguous"}


def test_a_case_reads_as_words():
    values = {"layout": "input=transposed", "dim": 0, "dtype": "float16", "shape": [64, 32]}
    described = describe_case(Case(op="index_add", impl="triton", params=values))
    assert described == "index_add [triton] (64x32, float16, dim 0, input transposed)"


@pytest.mark.parametrize("name", ["run.json", "run.json.gz"])
def test_a_run_file_reads_back_as_written(tmp_path, name):
    written = Run.model_validate(run([result(shape=[2, 3])]))
    write_run(written, tmp_path / name)
    assert read_run(tmp_path / name).model_dump() == written.model_dump()
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"samples": [1, float("nan")]}, r"results\[0\].samples\[1\]"),
        ({"samples": [-1]}, "cannot be negative"),
        ({"samples": ["1"]}, r"samples\[0\]"),
        ({"samples": []}, "at least one sample"),
        ({"unit": "furlongs"}, "which way is better"),
        ({"sample": [1]}, r"results\[0\].sample: Extra"),
        ({"case": {"op": "a\x00", "impl": "b"}}, r"case.op"),
        ({"case": {"op": "a", "impl": "b", "params": {"n": float("inf")}}}, "finite"),
    ],
)
def test_a_bad_result_is_named(tmp_path, change, named):
    path = tmp_path / "run.json"
    path.write_text(json.dumps(run([result() | change])))
    with pytest.raises(InputError, match=named):
        read_run(path)


def test_a_repeated_case_is_refused():
    with pytest.raises(ValueError, match=r"results\[1\].case: repeats results\[0\]"):
        Run.model_validate(run([result(a=1, b=2), result(b=2, a=1)]))


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot write .*No such file"):
        write_run(Run.model_validate(run()), tmp_path / "absent" / "run.json")


def test_a_metric_with_a_field_of_its_own_reads_either_way():
    old = Result.model_validate(result() | {"host_us": 30.0, "host_syncs": 2})
    new = Result.model_validate(result() | {"metrics": {"host_us": 30.0, "host_syncs": 2, "peak_bytes": 512}})
    assert old.metrics == {"host_us": 30, "host_syncs": 2}
    assert "metrics" not in old.model_dump(exclude_unset=True)
    assert new.model_dump(exclude_unset=True).items() >= {"host_us": 30, "host_syncs": 2}.items()
