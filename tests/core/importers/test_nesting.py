"""Plain tables inside nested JSON."""

import json

import pytest

from stridewatch.importers.errors import Unrecognised
from tests.builders import H100, sha
from tests.core.importers.test_formats import rows, said

ROW = {"op": "mm", "n": 8, "time_ms": 1.5}


def lines(*documents):
    return "\n".join(map(json.dumps, documents))


@pytest.mark.parametrize(
    "document",
    [
        {"results": [ROW]},
        {"benchmarks": [ROW]},
        {"benchmarks": [{"name": "mm", "n": 8, "unit": "ms", "stats": {"median": 1.5}}]},
        {"benchmarks": [{"name": "mm", "n": 8, "stats": {"median_ms": 1.5}}]},
        {"results": [{"case": "mm", "n": 8, "time_ms": 1.5}]},
        {
            "name": "nightly",
            "status": "failed",
            "duration": 90.5,
            "results": [{"kernel": "mm", "n": 8, "time_ms": 1.5}],
        },
        {"op": "mm", "unit": "ms", "params": {"n": 8}, "data": [{"time": 1.5}]},
        {"params": {"n": 4}, "results": [{"op": "mm", "parameters": {"n": 8}, "time_ms": 1.5}]},
        {"op": "mm", "params": {"n": 8}, "metrics": {"time_ms": 1.5, "registers": 32, "limit": "memory"}},
        {"op": "mm", "n": 8, "time_ms": 1.5, "metrics": {"gbps": 900.5, "n": 100}},
        {"op": "mm", "n": 8, "metrics": {"latency": {"value": 1.5, "unit": "ms"}}},
        {"op": "mm", "n": 8, "latency_ms": {"mean": 2.5, "median": 1.5, "rounds": 9}},
        {"results": [{"op": "mm", "n": 8, "stats": {"median": 1.5, "max": 3, "unit": "ms"}}]},
    ],
)
def test_nesting_changes_no_result(read, document):
    reading = read(document)
    assert (reading.format, rows(reading)) == ("table", [("mm", "default", {"n": 8}, "ms", [1.5])])


def test_what_stands_beside_the_rows_is_taken_or_listed(read):
    facts = {"gpu": H100, "git_sha": sha("a"), "date": "2026-01-15", "name": "box"}
    document = {"metadata": facts, "dtype": "half", "results": [ROW, None]}
    reading = read(document)
    assert (reading.runs[0].device.model, reading.runs[0].commit.sha) == (H100, sha("a"))
    assert "ignored: dtype, metadata.name;" in said(reading)
    assert "not objects: 1" in said(reading)
    assert rows(read(document, inputs=("n", "dtype")))[0][2] == {"dtype": "half", "n": 8}


def test_documents_that_differ_in_a_setting_are_not_merged(read):
    reading = read(lines(*({"batch": batch, "elapsed": batch * 9, "results": [ROW]} for batch in (1, 2))))
    assert [row[2] for row in rows(reading)] == [{"batch": 1, "n": 8}, {"batch": 2, "n": 8}]


def test_nested_parameters_name_the_impl_and_other_figures_are_on_offer(read):
    text = lines(
        *({"op": "mm", "params": {"impl": impl}, "metrics": {"time_ms": 1.5, "tflops": 40}} for impl in ("a", "torch"))
    )
    assert [row[1:3] for row in rows(read(text))] == [("a", {}), ("torch", {})]
    assert rows(read(text, metrics=("tflops",)))[-1] == ("mm", "torch", {"metric": "tflops"}, "tflops", [40])


@pytest.mark.parametrize(
    "document",
    [{"duration": 3.5, "tests": [{"name": "a", "duration": 1.5}]}, {"duration": 3.5, "results": [{"rule": "E501"}]}],
)
def test_other_tools_reports_are_no_table(read, document):
    with pytest.raises(Unrecognised):
        read(document)


def test_a_list_of_exit_codes_is_no_parameter(read):
    row = {"name": "mm", "times_ms": [1.5, 2.5], "exit_codes": [0, 0]}
    assert rows(read({"results": [row]})) == [("mm", "default", {}, "ms", [1.5, 2.5])]
