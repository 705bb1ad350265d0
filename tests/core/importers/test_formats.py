"""What each format's importer makes of its tool's output."""

import copy
import json
import struct
from datetime import UTC, datetime

import pytest

from stridewatch.analysis.findings.judge import judge
from stridewatch.errors import InputError
from stridewatch.importers.comparing import read_together
from stridewatch.importers.errors import NeedsFlag
from stridewatch.importers.formats import FORMATS
from stridewatch.units import parse_unit
from tests.builders import H100, sha
from tests.core.importers import samples
from tests.core.importers.samples import google_row, nvbench_summary


def rows(reading):
    """Each result as (op, impl, params, unit, samples or status)."""
    results = (result for run in reading.runs for result in run.results)
    return [(r.case.op, r.case.impl, r.case.params, r.unit, r.samples or r.status) for r in results]


def said(reading):
    return "\n".join(reading.notes.lines())


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_known_by_its_content(read, name):
    reading = read(samples.TEXTS[name])
    assert reading.format == name
    assert {(run.source, bool(run.suite)) for run in reading.runs} == {("imported", True)}


def test_pytest_benchmark(read):
    reading = read(samples.PYTEST)
    (run,) = reading.runs
    assert rows(reading) == [
        ("bench.py::test_mm", "mine", {"n": 64}, "s", [0.25, 0.75, 0.5]),
        ("bench.py::test_mm", "torch", {"n": 64}, "s", [0.5, 1.5, 1.0]),
    ]
    assert (run.device.model, run.device.kind, run.reference) == (H100, "cuda", "torch")
    assert (run.commit.sha, run.commit.branch, run.commit.parents) == (sha("a"), "main", [])
    assert run.commit.time == datetime(2026, 1, 2, 2, 4, 5, tzinfo=UTC)


@pytest.mark.parametrize("params", [{"x": "UNSERIALIZABLE[tensor([0.3])]"}, {"x": 1}, None])
def test_pytest_ids_tell_tests_apart_where_parameters_cannot(read, params):
    tests = [{"fullname": f"test_a[{i}]", "params": params, "stats": {"median": 1}} for i in ("x0", "x1")]
    assert [row[2]["test_id"] for row in rows(read({"benchmarks": tests}))] == ["x0", "x1"]


def test_google_benchmark(read):
    reading = read(samples.GOOGLE)
    assert rows(reading) == [
        ("BM_broken", "default", {}, "us", "crashed"),
        ("BM_copy", "default", {"args": [64], "clock": "manual_time", "rows": 8}, "us", [1.5, 2.5]),
        ("BM_off", "default", {}, "us", "skipped"),
    ]
    assert (reading.runs[0].suite, reading.runs[0].device.model) == ("copy_bench", H100)
    assert "aggregate rows (mean, stddev, BigO and the like): 1" in said(reading)


def test_google_aggregates_alone_give_their_median(read):
    figures = {"BM_a_mean": 5, "BM_a_median": 4, "BM_a_stddev": 1, "BM_reduce_mean": 7}
    reading = read({"benchmarks": [google_row(name, time) for name, time in figures.items()]})
    assert [(row[0], row[4]) for row in rows(reading)] == [("BM_a", [4]), ("BM_reduce_mean", [7])]


def test_google_csv_after_its_preamble(read):
    header = "name,iterations,real_time,cpu_time,time_unit,label,error_occurred,error_message"
    text = f'Running ./a\nLoad Average: 0.1, 0.2, 0.3\n{header}\n"BM_a/8",10,1.5,2,ns,,,\n"BM_b",,,,,,true,"bad"\n'
    assert rows(read(text)) == [
        ("BM_a", "default", {"args": [8]}, "ns", [1.5]),
        ("BM_b", "default", {}, "ns", "crashed"),
    ]


def test_other_metrics_come_on_request(read):
    assert "bytes_per_second, cpu_time" in said(read(samples.GOOGLE))
    asked = rows(read(samples.GOOGLE, metrics=("bytes*",)))
    assert [(row[3], row[4]) for row in asked if "metric" in row[2]] == [("B/s", [4e9])]
    with pytest.raises(InputError, match="'cpu_tme' is not among its other metrics: bytes_per_second, cpu_time"):
        read(samples.GOOGLE, metrics=("cpu_tme",))


def test_nvbench_gives_a_run_a_device(read):
    reading = read(samples.NVBENCH)
    assert [run.device.model for run in reading.runs] == [H100, "Quadro GP100"]
    assert rows(reading) == [
        ("scan", "default", {"Elements": 1024}, "s", [2e-5]),
        ("scan", "default", {}, "s", "skipped"),
    ]


@pytest.mark.parametrize(
    ("summaries", "timer"),
    [
        ({"Average GPU Time (Cold)": {"value": {"type": "float64", "value": "3e-6"}}}, None),
        ({"Average GPU Time (Cold)": {"values": [{"name": "value", "value": 3e-6}]}}, None),
        ([nvbench_summary("nv/cpu_only/time/cpu/mean", 3e-6)], "nvbench-cpu"),
    ],
)
def test_nvbench_layouts(read, summaries, timer):
    state = {"device": None, "axis_values": {"T": {"type": "string", "value": "U8"}}, "summaries": summaries}
    (result,) = read({"devices": None, "benchmarks": [{"name": "a", "states": {"T=U8": state}}]}).runs[0].results
    assert (result.case.params, result.samples, result.timer) == ({"T": "U8"}, [3e-6], timer)


def test_nvbench_samples_beside_the_file(read, save):
    document = copy.deepcopy(samples.NVBENCH)
    data = [{"name": "filename", "value": "/elsewhere/out.json-bin/0.bin"}, {"name": "size", "value": "2"}]
    document["benchmarks"][0]["states"][0]["summaries"].append(
        {"tag": "bin", "hint": "file/sample_times", "data": data}
    )
    assert "--jsonbin samples are not whole" in said(read(document))
    save(struct.pack("<2f", 0.5, 0.25), "out.json-bin/0.bin")
    assert rows(read(document))[0][4] == [0.5, 0.25]


def test_asv_with_its_index(save):
    save(samples.ASV_INDEX, "results/benchmarks.json")
    (run,) = read_together([save(samples.ASV, "results/box/a.json")])[0].runs
    assert [(r.case.params, r.unit, r.direction, r.samples or r.status) for r in run.results] == [
        ({"n": 1, "order": "col"}, "s", "lower", "crashed"),
        ({"n": 1, "order": "row"}, "s", "lower", [0.5, 1.0, 1.5]),
        ({"n": 2, "order": "col"}, "s", "lower", [4.0]),
        ({"n": 2, "order": "row"}, "s", "lower", "skipped"),
        ({}, "GB/s", "higher", [7.5]),
        ({}, "B", "lower", [4096]),
    ]
    assert (run.commit.time.day, run.time.day, run.environment) == (1, 2, "py3.12")


def test_asv_without_its_index_says_so(read):
    reading = read(samples.ASV)
    assert rows(reading)[0][2] == {"param1": 1, "param2": "col"}
    assert reading.runs[0].results[4].direction == "neither"
    assert "no benchmarks.json" in said(reading)


def test_asv_version_1(read):
    results = {"time_a": 2.0, "time_b": {"result": 3.0, "samples": [2.0, 3.0, 4.0]}, "time_c": None}
    reading = read({"commit_hash": sha("a"), "date": 1767225600000, "results": results})
    assert [row[4] for row in rows(reading)] == [[2.0], [2.0, 3.0, 4.0], "crashed"]


def test_asv_values_must_match_their_parameters(read):
    with pytest.raises(InputError, match="1 values for 2 combinations"):
        read(samples.ASV | {"results": {"time_a": [[1.0], [["1", "2"]]]}})


def test_burn_bench(read):
    reading = read(samples.BURN)
    (run,) = reading.runs
    assert rows(reading) == [("matmul", "cuda", {"shapes": [[8, 8]]}, "us", [1000002.5, 7.0])]
    assert (run.device.model, run.commit.sha, run.filters) == (H100, sha("a"), [f"id={run.results[0].case.id}"])


def test_a_direction_that_cannot_be_known_is_not_judged(read):
    def directions(reading):
        return {result.case.op: result.direction for result in reading.runs[0].results}

    assert directions(read(samples.CUSTOM)) == {"heap": "lower", "parse": "lower"}
    unsettled = read('[{"name": "free heap", "unit": "MB", "value": 3}]')
    assert directions(unsettled) == {"free heap": "neither"}
    assert "--better" in unsettled.runs[0].warnings[0]
    assert directions(read(samples.CUSTOM, directions={None: "higher"})) == {"heap": "higher", "parse": "lower"}
    assert directions(read(samples.CUSTOM, directions={"par*": "higher"}))["parse"] == "higher"


def test_a_history_keeps_one_series_across_units(read):
    first, second = read(samples.TEXTS["gha-data-js"]).runs
    (before,), (after,) = first.results, second.results
    assert (before.case, before.canonical_unit) == (after.case, after.canonical_unit)
    assert [r.samples[0] * parse_unit(r.unit).scale for r in (before, after)] == pytest.approx([0.99, 1.1])
    assert (second.commit.sha, second.commit.subject, second.environment) == (sha(1), "Step 1", "kernels")


def test_the_unit_decides_before_the_tool(read):
    benches = [("a", 1, "MB"), ("b", 1, "ops/s"), ("c", 1, "ns/op\t 4 widgets")]
    reading = read(samples.history([benches], tool="customSmallerIsBetter"))
    assert [(r.unit, r.direction) for r in reading.runs[0].results] == [
        ("MB", "lower"),
        ("ops/s", "higher"),
        ("ns/op", "lower"),
    ]


def test_a_history_is_never_evaluated(read):
    with pytest.raises(InputError, match="not valid JSON"):
        read('window.BENCHMARK_DATA = {"entries": load("x")};\n')


def test_bencher(read):
    reading = read(samples.BENCHER)
    assert [row[2:] for row in rows(reading)] == [
        ({"metric": "latency"}, "ns", [88]),
        ({"metric": "total_bytes"}, "Bytes", [0]),
    ]
    assert "usual ns" in said(reading)
    assert rows(read(samples.BENCHER, units={"latency": "ms"}))[0][3] == "ms"
    with_parameters = {"a": [{"parameters": {"n": 4}, "measures": {"throughput": {"value": 2}}}]}
    assert rows(read(with_parameters)) == [("a", "default", {"metric": "throughput", "n": 4}, "op/s", [2])]


FLAGGEMS_PRINTED = """\
test_index_add.py
Operator: index_add  Performance Test (dtype=torch.float16, mode=kernel,level=core)
Status       Torch Latency (ms)    Gems Latency (ms)         Gems Speedup          Size Detail
SUCCESS               0.125000            1.000000               0.125          [torch.Size([64, 64]), 0]
FAILED                0.250000                 N/A                 N/A          [torch.Size([8, 8]), 0]
"""


@pytest.mark.parametrize("content", [samples.FLAGGEMS_LOG, samples.DOCUMENTS["flaggems"], FLAGGEMS_PRINTED])
def test_flaggems(read, content):
    small, large = ({"dtype": "float16", "shapes": [[n, n], 0]} for n in (8, 64))
    assert rows(read(content)) == [
        ("index_add", "flag_gems", small, "ms", "crashed"),
        ("index_add", "torch", small, "ms", [0.25]),
        ("index_add", "flag_gems", large, "ms", [1.0]),
        ("index_add", "torch", large, "ms", [0.125]),
    ]


def test_a_failed_flaggems_test_is_a_crash(read):
    tests = {name: {"result": name, "reason": "why", "test_case": "t", "details": []} for name in ("failed", "skipped")}
    reading = read(tests)
    assert rows(reading) == [("failed", "flag_gems", {}, "ms", "crashed")]
    assert "whose result is 'skipped': 1" in said(reading)


def test_liger(read):
    reading = read(samples.LIGER)
    rope, geglu = reading.runs
    params = {"T": 1024, "config_T": 8, "operation_mode": "full"}
    assert rows(reading)[:3] == [
        ("rope", "huggingface", params, "ms", [1.5]),
        ("rope", "liger", params, "ms", [4.5]),
        ("rope", "liger", params | {"metric": "memory"}, "MiB", [64.25]),
    ]
    assert (rope.reference, rope.commit, geglu.software) == ("huggingface", None, {"liger-kernel": "0.6.0"})


@pytest.mark.parametrize(("content", "ratio"), [(samples.LIGER, 3), (samples.FLAGGEMS_LOG, 8)])
def test_slower_than_reference_at_once(read, content, ratio):
    findings = judge(read(content).runs[0], None).findings
    assert [f.ratio for f in findings if f.kind == "slower_than_reference"] == [pytest.approx(ratio)]


def test_a_size_named_dim_is_no_layout_cliff(read):
    def kinds(dims):
        text = "op,dim,time_ms\n" + "".join(f"softmax,{dim},{time}\n" for dim, time in zip(dims, (1, 30), strict=True))
        return [finding.kind for finding in judge(read(text).runs[0], None).findings]

    assert kinds((1, 0)) == ["layout_cliff"]
    assert kinds((64, 4096)) == []


@pytest.mark.parametrize(
    ("header", "impl", "unit"),
    [
        ("N,Mine (GB/s),Torch (GB/s)", "mine", "GB/s"),
        ("N,Mine (v2) (Latency (us)),Torch (Latency (us))", "mine_(v2)", "us"),
        ("N,Mine (),Torch ()", "mine", "unknown"),
        ("N,Mine (fused),Torch", "mine_(fused)", "unknown"),
    ],
)
def test_triton_headers(read, header, impl, unit):
    reading = read(f"{header}\n8.0,1.5,2.0\n16.0,2.5,4.0\n", op="mm")
    assert rows(reading)[:2] == [("mm", impl, {"n": 8}, unit, [1.5]), ("mm", "torch", {"n": 8}, unit, [2.0])]


def test_triton_asks_for_what_it_cannot_know(read, save):
    text = "N,p,A,B\n8,0.1,1.5,2.5\n8,0.2,3.5,4.5\n"
    with pytest.raises(NeedsFlag, match="--inputs"):
        read(text)
    with pytest.raises(InputError, match="import --dry-run"):
        read_together([save(text)])
    assert "--unit" in said(read(text, inputs=("N", "p")))
    settled = read(text, inputs=("N", "p"), units={None: "ms"}, reference="B")
    assert rows(settled)[0] == ("results", "a", {"n": 8, "p": 0.1}, "ms", [1.5])
    assert (settled.runs[0].reference, settled.runs[0].warnings) == ("b", [])


def test_a_plain_table_gives_a_run_a_commit(read):
    reading = read(samples.TABLE)
    assert [(run.commit.sha, run.device.model) for run in reading.runs] == [(sha("a"), H100), (sha("b"), H100)]
    assert rows(reading)[2] == ("softmax", "mine", {"seq_len": 1024}, "us", [14.75])


def test_json_lines_with_samples_and_statuses(read):
    records = [
        {"op": "a", "shape": [8, 8], "params": {"k": 1}, "samples": [1, 2], "unit": "ms"},
        {"op": "b", "status": "Failed", "unit": "ms"},
    ]
    assert rows(read("\n".join(map(json.dumps, records)))) == [
        ("a", "default", {"k": 1, "shape": [8, 8]}, "ms", [1, 2]),
        ("b", "default", {}, "ms", "crashed"),
    ]


def test_a_column_that_may_be_a_parameter_is_not_merged_away(read):
    text = "op,dropout,time_ms\na,0.1,1\na,0.2,2\n"
    with pytest.raises(NeedsFlag, match=r"'dropout' may be a parameter.*--inputs"):
        read(text)
    assert [row[2] for row in rows(read(text, inputs=("dropout",)))] == [{"dropout": 0.1}, {"dropout": 0.2}]


def test_too_many_samples_keep_their_median(read):
    values = [float(n * 7919 % 100_003) for n in range(100_003)]
    reading = read({"benchmarks": [{"name": "a", "stats": {"median": 1, "data": values}}]})
    kept = sorted(reading.runs[0].results[0].samples)
    assert (len(kept), kept[len(kept) // 2]) == (99_999, 50_001)
    assert "(even ranks are kept): 4" in said(reading)


def test_files_that_name_no_operator_are_comparable_under_any_names(save):
    readings = read_together([save(samples.TRITON, "old.csv"), save(samples.TRITON, "new.csv")])
    (old,), (new,) = (reading.runs for reading in readings)
    assert (old.results, old.suite) == (new.results, "new")
    named, _ = read_together([save(samples.TABLE, "old.csv"), save(samples.TRITON, "new.csv")])
    assert named.runs[0].results[0].case.op == "softmax"
