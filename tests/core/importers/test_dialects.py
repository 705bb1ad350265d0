"""The less usual things that each tool, its forks and its users write."""

import json

import pytest

from stridewatch.errors import InputError
from stridewatch.importers.errors import CutShort, NeedsFlag
from stridewatch.importers.options import Options
from stridewatch.importers.reading import read_all
from stridewatch.importers.report import describe_batch
from stridewatch.units import parse_unit
from tests.core.importers import samples
from tests.core.importers.test_formats import rows, said

GOOGLE_HEADER = "name,iterations,real_time,cpu_time,time_unit,label,error_occurred,error_message,rows\n"


def printed(op, latency, title="Performance Test "):
    heading = f"Operator: {op}  {title}(dtype=torch.float16, mode=kernel,level=core)\n"
    return f"{heading}SUCCESS   4.0   {latency}   1.0   [torch.Size([8, 8])]\n"


def history(tool, **values):
    unit = "ns/iter" if tool == "googlecpp" else "TFLOP/s"
    benches = [{"name": name, "value": value, "unit": unit} for name, value in values.items()]
    return {"lastUpdate": 1, "entries": {"suite": [{"tool": tool, "benches": benches}]}}


@pytest.mark.parametrize("stamp", ["", "2026-01-02T03:04:05.1234567Z "])
def test_flaggems_rows_stay_under_their_own_heading(read, stamp):
    text = printed("mm", 1.0) + printed("mm backward", 2.0) + printed("add", 3.0, title="")
    reading = read("".join(stamp + line for line in text.splitlines(keepends=True)))
    assert {row[0]: row[4] for row in rows(reading) if row[1] == "flag_gems"} == {
        "mm": [1.0],
        "mm backward": [2.0],
        "add": [3.0],
    }


def test_a_flaggems_heading_that_cannot_be_read_is_refused(read):
    with pytest.raises(InputError, match="line 3 is not a whole heading"):
        read(printed("mm", 1.0) + printed("add", 2.0).replace("dtype=", ""))


def test_a_flaggems_record_may_be_named_by_its_test(read):
    details = [{"result": [{"shape_detail": [8], "latency": 1.0, "latency_base": 2.0}]}]
    reading = read({"relu": {"result": "passed", "test_case": "test_relu", "details": details}})
    assert rows(reading)[0] == ("relu", "flag_gems", {"shapes": [8]}, "ms", [1.0])
    assert "no timings" not in said(reading)


def test_a_log_with_no_records_does_not_stop_its_folder(save):
    empty = save("[INFO] Benchmark record logger enabled\n", "logs/a.log")
    save(samples.FLAGGEMS_LOG, "logs/b.log")
    batch = read_all([empty.parent], Options())
    assert (len(batch.readings), batch.problems) == (1, [])
    assert f"left out, files with no measurements: 1 ({empty})" in describe_batch(batch)
    assert len(read_all([empty], Options()).problems) == 1


@pytest.mark.parametrize(("failed", "status"), [("true", "crashed"), ("false", "skipped")])
def test_a_google_csv_may_end_in_a_row_without_counters(read, failed, status):
    text = f'{GOOGLE_HEADER}"BM_a",10,1.5,1.5,ms,,,,8\n"BM_b",,,,,,{failed},"no GPU"\n'
    (run,) = read(text).runs
    assert (run.results[1].status, run.results[1].message, run.warnings) == (status, "no GPU", [])
    with pytest.raises(CutShort):
        read(text[:-4])


def test_a_google_statistic_of_the_users_own_is_no_benchmark(read):
    iterations = {"BM_a": 90, "BM_a_mean": 2, "BM_a_stddev": 2, "BM_a_max": 2, "BM_a_tiled": 70}
    text = GOOGLE_HEADER + "".join(f"{name},{count},1.5,1.5,ms,,,,8\n" for name, count in iterations.items())
    assert [row[0] for row in rows(read(text))] == ["BM_a", "BM_a_tiled"]


def test_a_spread_in_a_history_is_not_judged_as_a_time(read):
    results = read(history("googlecpp", a_cv=0.04, a_mean=5, a_stddev=0.2)).runs[0].results
    assert [result.direction for result in results] == ["neither", "lower", "neither"]


def test_a_negative_rate_is_no_measurement(read):
    reading = read(history("customBiggerIsBetter", a=-1, b=2))
    assert [row[4] for row in rows(reading)] == ["skipped", [2.0]]
    assert "negative rates: 1" in said(reading)


def test_bencher_named_values(read):
    measures = {"a": {"value": 1, "p50": 2, "upper_value": 9}, "b": {"p99": 3}}
    content = {name: [{"measures": {"latency": values}}] for name, values in measures.items()}
    assert [(row[2]["metric"], row[4]) for row in rows(read(content))] == [("latency", [1]), ("latency.p99", [3])]
    assert [row[4] for row in rows(read(content, metrics=("*",)))] == [[1], [2], [3]]


def test_a_pytest_impl_survives_a_parameter_that_is_an_object(read):
    tests = [
        {"fullname": f"test_a[x0-{impl}]", "params": {"x": "UNSERIALIZABLE[x()]", "impl": impl}, "stats": {"median": 1}}
        for impl in ("mine", "torch")
    ]
    assert [row[1:3] for row in rows(read({"benchmarks": tests}))] == [
        ("mine", {"test_id": "x0"}),
        ("torch", {"test_id": "x0"}),
    ]


@pytest.mark.parametrize(
    ("text", "impls", "params", "unit"),
    [
        ("N,Tiled,Flash (v2)\n8,1.5,2.5\n", ["flash_(v2)", "tiled"], {"n": 8}, "unknown"),
        ("N,Ours,Other\n8,256.0,512.5\n", ["other", "ours"], {"n": 8}, "unknown"),
        ("N,a_us,b_us\n8,12,13.5\n", ["a", "b"], {"n": 8}, "us"),
        ("p,Triton,Torch\n0.5,1.5,2.5\n", ["torch", "triton"], {"p": 0.5}, "unknown"),
        ("N,A (Time (ms) - less is better)\n8,1.5\n", ["a"], {"n": 8}, "ms"),
        ("N,A (TFLOP/s (larger is better))\n8,1.5\n", ["a"], {"n": 8}, "TFLOP/s"),
        ("N,A (Time [us])\n8,1.5\n", ["a"], {"n": 8}, "us"),
        ("N,Mine (ms) (ms),Torch (ms) (ms)\n8,1.5,2.5\n", ["mine", "torch"], {"n": 8}, "ms"),
        ("N,torch_dtype,Torch (ms)\n8,half,1.5\n", ["torch"], {"n": 8, "torch_dtype": "half"}, "ms"),
        ("N,torch_dtype,Torch\n8,half,1.5\n", ["torch"], {"n": 8, "torch_dtype": "half"}, "unknown"),
        ("N,A-GB/s,A-GB/s-min,A-CV\n8,1.5,1.4,0.01\n", ["a"], {"n": 8}, "GB/s"),
    ],
)
def test_triton_inputs_and_results_are_told_apart(read, text, impls, params, unit):
    assert [row[1:4] for row in rows(read(text))] == [(impl, params, unit) for impl in impls]


def test_a_constant_fraction_is_not_taken_for_a_triton_impl(read):
    with pytest.raises(NeedsFlag, match="--inputs"):
        read("N,dropout,Triton,Torch\n8,0.1,1.5,2.5\n16,0.1,3.5,4.5\n")


def test_a_table_with_a_column_an_impl(read):
    assert rows(read("op,n,torch_time_ms,mine_time_ms,speedup\nadd,8,3.0,1.5,2.0\n")) == [
        ("add", "mine", {"n": 8}, "ms", [1.5]),
        ("add", "torch", {"n": 8}, "ms", [3.0]),
    ]


def test_cells_may_hold_a_unit_or_a_failure(read):
    reading = read("op,time\na,1.5 ms\nb,9e2us\nc,FAILED\n")
    assert [row[3:] for row in rows(reading)] == [("ms", [1.5]), ("us", [900.0]), ("unknown", "crashed")]


def test_what_varies_from_run_to_run_is_no_parameter(read):
    reading = read("op,size,time_ms,iters,peak_mem_mb,rate,of_peak\na,4 KB,1.5,133,100,23.7 TFLOP/s,90%\n")
    assert rows(reading) == [("a", "default", {"size": "4 KB"}, "ms", [1.5])]


def test_json_lines_keep_their_parameters_whatever_their_names(read):
    lines = (json.dumps({"name": name, "value": 1, "unit": "ms", "n": 4}) for name in "ab")
    assert [row[2] for row in rows(read("\n".join(lines)))] == [{"n": 4}, {"n": 4}]


def test_integer_throughput_has_a_direction():
    assert parse_unit("TOPS") == parse_unit("Top/s")
    assert parse_unit("TOPS").better == "higher"


def test_a_history_outlives_entries_that_the_action_could_not_parse(read):
    content = history("googlecpp", a=5)
    content["entries"]["suite"][0]["benches"] += [
        {"name": "a_BigO", "unit": "ns/iter"},
        {"name": "a_RMS", "unit": "undefined/iter"},
        {"name": "b", "unit": "ns/iter"},
        {"unit": "undefined/iter"},
    ]
    reading = read(content)
    assert [(row[0], row[4]) for row in rows(reading)] == [("a", [5]), ("b", "skipped")]
    assert "which hold no value: 2" in said(reading)
    assert "entries with no name: 1" in said(reading)


def test_an_entry_may_give_its_own_direction(read):
    benches = [{"name": str(bigger), "value": 1, "unit": "bytes", "biggerIsBetter": bigger} for bigger in (False, True)]
    for content in (benches, {"lastUpdate": 1, "entries": {"suite": [{"tool": "ndjson", "benches": benches}]}}):
        assert [result.direction for result in read(content).runs[0].results] == ["lower", "higher"]


@pytest.mark.parametrize(("label", "unit"), [("", "unknown"), ("ms / TFLOPS / GB/s", "unknown"), ("TFLOPS", "TFLOPS")])
def test_a_triton_line_keeps_its_own_unit(read, label, unit):
    titles = ",".join(f"{line} ({label})" for line in ("Time_(ms)", "Bandwidth_(GB/s)", "Peak"))
    assert [(row[1], row[3]) for row in rows(read(f"N,{titles}\n8,1.5,2.5,3.5\n"))] == [
        ("bandwidth", "GB/s"),
        ("peak", unit),
        ("time", "ms"),
    ]


@pytest.mark.parametrize(
    ("spelled", "name"),
    [
        ("torch.float16", "float16"),
        ("<class 'numpy.int8'>", "numpy.int8"),
        ("<function relu at 0x7f01>", "relu"),
        ("<Order.ROW: 1>", "Order.ROW"),
        ("device(type='cuda')", "cuda"),
    ],
)
def test_a_pytest_parameter_that_is_a_named_object(read, spelled, name):
    test = {"fullname": "test_a[x0-8]", "params": {"x": f"UNSERIALIZABLE[{spelled}]", "n": 8}, "stats": {"median": 1}}
    assert rows(read({"benchmarks": [test]}))[0][2] == {"n": 8, "x": name}


@pytest.mark.parametrize(
    ("spelled", "impl"), [("<function mine at 0x7f01>", "mine"), ("<A object at 0x7f01>", "default")]
)
def test_a_pytest_impl_never_holds_an_address(read, spelled, impl):
    test = {"fullname": "test_a[mine]", "params": {"impl": f"UNSERIALIZABLE[{spelled}]"}, "stats": {"median": 1}}
    assert rows(read({"benchmarks": [test]}))[0][1] == impl


@pytest.mark.parametrize("value", [True, "converged", [1, 2]])
def test_asv_may_track_what_is_no_number(read, value):
    reading = read(samples.ASV | {"results": {"time_a": [[1.5], []], "track_b": [[value], []]}})
    assert [row[4] for row in rows(reading)] == [[1.5], "skipped"]
    assert "tracked values that are no number, kept as skipped: 1" in said(reading)
    with pytest.raises(InputError, match=r"benchmark 'time_a': '.*' is not a number$"):
        read(samples.ASV | {"results": {"time_a": [[value], []]}})


def test_a_printed_flaggems_row_may_fail_before_it_has_shapes(read):
    text = printed("mm", 1.0) + "FAILED       N/A   N/A   N/A   N/A\n"
    assert ("mm", "flag_gems", {"dtype": "float16"}, "ms", "crashed") in rows(read(text))
    with pytest.raises(CutShort):
        read(text[:-6])


def test_printed_flaggems_tables_among_the_log_of_another_library(read):
    assert rows(read("INFO 01-02 engine.py:7] config {'eager': True}\n" + printed("mm", 1.5)))[0][4] == [1.5]


def test_google_benchmarks_of_a_mean_and_a_stddev_are_no_aggregates(read):
    text = f"{GOOGLE_HEADER}reduce_mean,900,1.5,1.5,ms,,,,8\nreduce_stddev,700,2.5,2.5,ms,,,,8\n"
    assert [row[0] for row in rows(read(text))] == ["reduce_mean", "reduce_stddev"]


@pytest.mark.parametrize("count", [1.0, 5.0])
def test_a_google_counter_named_skipped_skips_nothing(read, count):
    assert rows(read({"benchmarks": [samples.google_row("BM_a", 1.5, skipped=count)]}))[0][4] == [1.5]


def test_a_google_name_may_give_the_impl(read):
    reading = read({"benchmarks": [samples.google_row("mm/impl:torch/n:8", 1.5)]})
    assert rows(reading) == [("mm", "torch", {"n": 8}, "us", [1.5])]


def test_an_early_liger_file_has_means(read):
    assert rows(read(samples.LIGER.replace("y_value_50", "y_value_mean"))) == rows(read(samples.LIGER))


@pytest.mark.parametrize(
    "header",
    [
        "op,Bandwidth (GB/s),Avg Time (ms)",
        "op,mean_latency_ms,median_latency_ms",
        "op,latency_p99_ms,latency_p50_ms",
        "Name,Time (%),Med (ms)",
    ],
)
def test_a_tables_measurement_is_its_typical_time(read, header):
    assert rows(read(f"{header}\na,60.5,1.5\n")) == [("a", "default", {}, "ms", [1.5])]


@pytest.mark.parametrize("content", [{"op": "a", "times_ms": [1.5, 2.5]}, "op,iteration,time_ms\na,0,1.5\na,1,2.5\n"])
def test_a_tables_samples_may_be_a_list_or_numbered_rows(read, content):
    assert rows(read(content)) == [("a", "default", {}, "ms", [1.5, 2.5])]


def test_a_tables_own_words_for_a_status(read):
    text = "op,time_ms,status,correct\na,1.5,completed,True\nb,1.5,ok,False\nc,,compile_error,False\nd,,unsupported,\n"
    assert [(row[2], row[4]) for row in rows(read(text))] == [
        ({}, outcome) for outcome in ([1.5], "incorrect", "crashed", "skipped")
    ]
    with pytest.raises(InputError, match=r"line 2: status is 'warm'.*--inputs"):
        read("op,time_ms,status\na,1.5,warm\n")


def test_a_google_skip_may_be_resaved_as_text(read):
    assert rows(read({"benchmarks": [samples.google_row("BM_a", 0, skipped="TRUE")]}))[0][4] == "skipped"


def test_a_triton_line_whose_name_only_looks_like_a_time_takes_the_label(read):
    titles = ",".join(f"{line} (TFLOPS)" for line in ("Triton MS", "Triton PS", "triton_second", "wall_ms"))
    reading = read(f"N,{titles}\n8,1.5,2.5,3.5,4.5\n")
    assert [(row[1], row[3]) for row in rows(reading)] == [
        *((impl, "TFLOPS") for impl in ("triton_ms", "triton_ps", "triton_second")),
        ("wall", "ms"),
    ]
    assert "'wall_ms' was read in ms" in said(reading)


def test_a_tables_verdicts_are_not_turned_round(read):
    reading = read("op,time_ms,status,correctness\na,1.5,No Error,PASS\nb,1.5,ok,MISMATCH\n")
    assert [row[4] for row in rows(reading)] == [[1.5], "incorrect"]


def test_a_count_named_times_does_not_merge_rows(read):
    with pytest.raises(NeedsFlag, match="'times' may be a parameter"):
        read("op,times,time_ms\ntile,2,1.5\ntile,8,6.5\n")
    assert rows(read("op,times,time_ms\ntile,100,1.5\n")) == [("tile", "default", {}, "ms", [1.5])]


def test_a_row_of_units_may_repeat_what_the_titles_say(read):
    assert rows(read("op,n,median_ms,mean_ms\n,-,ms,ms\na,8,1.5,2.5\n")) == [("a", "default", {"n": 8}, "ms", [1.5])]


def test_google_benchmarks_console_text_names_the_flag_for_json(read, save):
    text = (
        "Load Average: 1.5, 1.0, 0.5\n-----\nBenchmark   Time   CPU   Iterations\n-----\nBM_a/8  5.5 ns  5.4 ns  900\n"
    )
    with pytest.raises(InputError, match="--benchmark_format=json"):
        read(text)
    path = save(text, "logs/console.txt")
    assert read_all([path.parent], Options()).passed_over == [path]
    assert read(text + json.dumps(samples.GOOGLE)).format == "google-benchmark"


@pytest.mark.parametrize(("shown", "scalar"), [("-inf", float("-inf")), ("nan", float("nan")), ("'('", "(")])
def test_a_flaggems_case_is_the_same_printed_or_logged(read, shown, scalar):
    table = printed("fill", 1.0).replace("8])]", f"8]), {shown}]")
    row = {"shape_detail": [[8, 8], scalar], "latency_base": 4.0, "latency": 1.0}
    assert rows(read(table)) == rows(read(samples.FLAGGEMS | {"op_name": "fill", "result": [row]}))


def test_a_flaggems_test_that_never_started_is_counted(read):
    assert "ended in their setup, with no result: 1" in said(read({"mm": {}} | samples.DOCUMENTS["flaggems"]))
