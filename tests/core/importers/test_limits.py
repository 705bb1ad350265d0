"""Input past a limit is refused by name, before it can fill the memory."""

import gzip
import resource
import subprocess
import sys

import pytest

from stridewatch.errors import InputError
from stridewatch.importers import drafts, long_tables
from stridewatch.importers.decoding import delimited
from tests.core.importers.samples import CUTLASS, google_row, v3_record


def under_a_gigabyte(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "stridewatch", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_floods_are_refused_within_a_gigabyte(save):
    floods = {
        "lists.json.gz": (b"[" + b"[]," * 2**20, 80, "3,000,000 lists and objects"),
        "numbers.json.gz": (b"1," * 2**20, 100, "10,000,000 commas"),
        "cases.csv.gz": (b"op,n,time_ms\n" + b"a,1,1.5\n" * 100_000, 10, "rows, and the limit is 200,000"),
    }
    paths = [save(gzip.compress(part, 1) * times, name) for name, (part, times, _) in floods.items()]
    done = under_a_gigabyte("import", "--dry-run", *paths)
    assert (done.returncode, [words in done.stderr for _, _, words in floods.values()]) == (2, [True] * 3)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize("command", [["tax"], ["import", "--dry-run"]])
@pytest.mark.parametrize(("keys", "words"), [(9_000_000, "over 5,000,000 keys"), (300_000, "300,002 keys")])
def test_an_object_of_too_many_keys_is_refused_within_a_gigabyte(save, command, keys, words):
    path = save(gzip.compress(b"{" + b'"k":1,' * keys + b'"timer":"t","results":[]}', 1), "run.json.gz")
    done = under_a_gigabyte(*command, path)
    assert (done.returncode, words in done.stderr) == (2, True)


@pytest.mark.parametrize("header", ["op,n,time_ms\n", "A title\nop,n,time\n,,ms\n", "mode,N,Triton\n"])
def test_a_long_table_of_too_many_cases_is_refused_before_it_is_read(read, header):
    rows = "".join(f"a,{n},1.5\n" for n in range(51_000))
    with pytest.raises(InputError, match="over 50,000 results"):
        read(f"{header}{rows}a,1,1.5,a cell too many\n")


@pytest.mark.parametrize(
    ("header", "row", "sizes"),
    [
        ("op,n,iteration,time_ms", "a,{case},{n},1.{n}", [3]),
        ("op,n,date,power,time_ms", "a,{case},2026-01-01T00:00:0{n},1.{n},1.5", [3]),
        ("op,n,gpu,time_ms", "a,{n},GPU {case},1.5", [3, 3, 3]),
    ],
)
def test_a_long_table_of_few_cases_a_run_is_read(read, monkeypatch, header, row, sizes):
    monkeypatch.setattr(long_tables, "_OTHER_ROWS", 0)
    for module in (drafts, long_tables):
        monkeypatch.setattr(module, "MAX_RESULTS", 4)
    rows = "".join(row.format(n=n, case=n % 3) + "\n" for n in range(9))
    assert [len(run.results) for run in read(f"{header}\n{rows}").runs] == sizes


def test_a_table_at_the_limit_is_read_with_its_units_and_totals(read, monkeypatch):
    for module in (drafts, long_tables):
        monkeypatch.setattr(module, "MAX_RESULTS", 2)
    [run] = read("op,n,time\n,,ms\na,1,1.5\nop,n,time\na,2,1.5\nTotal,,3\n").runs
    assert len(run.results) == 2


def test_the_limit_on_results_counts_one_runs_distinct_cases(read, monkeypatch):
    monkeypatch.setattr(drafts, "MAX_RESULTS", 3)
    history = "op,n,date,time_ms\n" + "".join(f"a,{n % 3},2026-01-0{day},1.5\n" for day in (1, 2) for n in range(9))
    assert [len(run.results) for run in read(history).runs] == [3, 3]
    google = {"benchmarks": [google_row(f"BM_a/{n}", 1.5) for n in range(4)]}
    shapes = [v3_record("a_latency", [1.5] * 4, shape=[1, 2, 3, 4])]
    for content in (
        f"{history}a,3,2026-01-02,1.5\n",
        "N,Triton,Torch\n1,1.5,2.5\n2,1.5,2.5\n",
        google,
        shapes,
        CUTLASS,
    ):
        with pytest.raises(InputError, match="over 3 results"):
            read(content)


def test_the_limit_on_rows_holds_however_deep_they_lie(read, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROWS", 5)
    benches = [{"name": f"a{n}", "value": 1, "unit": "ms"} for n in range(6)]
    with pytest.raises(InputError, match="6 rows, and the limit is 5"):
        read({"entries": {"suite": [{"benches": benches}]}})
