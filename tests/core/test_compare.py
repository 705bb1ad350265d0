import io
import json

import pytest
from rich.console import Console

from stridewatch.analysis.findings.judge import judge
from stridewatch.cli.main import main
from stridewatch.reports.terminal import print_verdict
from tests.builders import result, run
from tests.core.analysis.scenes import make_run, untimed


@pytest.fixture
def compare(tmp_path, capsys):
    def call(*documents, flags=()):
        paths = [tmp_path / f"{number}.json" for number in range(len(documents))]
        for path, document in zip(paths, documents, strict=True):
            path.write_text(document if isinstance(document, str) else json.dumps(document))
        with pytest.raises(SystemExit) as stop:
            main(["compare", *map(str, paths), *flags])
        return stop.value.code, "".join(capsys.readouterr())

    return call


@pytest.mark.parametrize(
    ("time", "flags", "code", "word"),
    [(100, [], 0, "PASS"), (120, [], 1, "FAIL"), (104, [], 0, "warning"), (104, ["--strict"], 3, "INCONCLUSIVE")],
)
def test_exit_codes(compare, time, flags, code, word):
    status, output = compare(run(), run([result(time)]), flags=flags)
    assert status == code
    assert word in output
    assert "Baseline: 86f7e437 on main" in output


def test_one_file_is_judged_against_itself(compare):
    status, output = compare(run([result(100, impl="torch"), result(890)]), flags=["--json"])
    [finding] = json.loads(output)["findings"]
    assert (status, finding["kind"], finding["known"]) == (1, "slower_than_reference", False)
    assert finding["ratio"] == pytest.approx(8.9)


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        ([run(), run(), run()], "one or two files"),
        (["{"], "0.json"),
        ([run([result() | {"samples": []}])], "results[0]"),
    ],
)
def test_what_cannot_be_judged_exits_2_with_one_line(compare, documents, words):
    status, output = compare(*documents)
    assert (status, output.count("\n")) == (2, 1)
    assert words in output


def test_another_timer_cannot_tell(compare):
    status, output = compare(run(), run(timer="cupti"))
    assert (status, "only with the timer 'events-cold', not 'cupti'" in output) == (2, True)


def test_shards_are_told_from_the_baseline(compare):
    def shards(commit, time):
        return [run([result(time, n=n)], commit, shard=f"{n}/2") for n in (2, 1)]

    assert compare(*shards("a", 100))[0] == 0
    assert compare(*shards("a", 100), *shards("a", 100))[0] == 0
    assert compare(*shards("a", 100), *shards("b", 300))[0] == 1
    assert compare(*shards("a", 100), shards("b", 100)[0])[0] == 2
    assert compare(shards("a", 100)[0], *shards("b", 100))[0] == 2


def test_it_writes_the_reports_of_check(compare, tmp_path):
    flags = [f"--out-{name}={tmp_path / name}" for name in ("text", "json", "markdown", "junit")]
    assert compare(run() | {"commit": None}, run([result(300)]) | {"commit": None}, flags=flags)[0] == 1
    assert all("3.0x slower" in (tmp_path / name).read_text() for name in ("text", "json", "markdown", "junit"))


def test_many_runs_fit_a_screen_and_all_shows_every_finding(compare):
    wrong = [untimed("incorrect", f"impl{n % 10}", n=n) for n in range(30)]
    runs = "\n".join(json.dumps(run(wrong, suite=f"suite{n}")) for n in range(20))
    assert compare(runs)[1].count("\n") <= 40
    assert compare(runs, flags=["--all"])[1].count("is wrong") == 600


def test_other_tools_files_are_compared_in_one_unit(compare):
    base, head = ([{"name": "sort", "unit": unit, "value": value}] for unit, value in (("ns", 990), ("us", 2.0)))
    status, output = compare(base, head)
    assert status == 1
    assert "2.0x slower" in output


def test_two_triton_reports_are_compared_whatever_their_files_are_called(compare):
    status, output = compare(*(f"N,Triton (ms),Torch (ms)\n1024,{time},1.0\n2048,2.0,2.0\n" for time in (0.5, 1.2)))
    assert status == 1
    assert "2.4x slower" in output


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (("", " (ms)"), "2 cases with no unit in the baseline and the unit 'ms' in this run"),
        ((" (ms)", ""), "2 cases with the unit 'ms' in the baseline and no unit in this run"),
        ((" (ms)", " (GB/s)"), "2 cases with the unit 'ms' in the baseline and the unit 'GB/s' in this run"),
    ],
)
def test_units_that_keep_cases_apart_are_named(compare, labels, words):
    _, output = compare(*(f"N,Triton{label},Torch{label}\n8,1.5,2.5\n" for label in labels))
    assert "history only with another unit" in output
    assert words in output
    assert ("--unit UNIT" in output) == ("" in labels)


def test_what_was_guessed_or_left_out_is_in_the_verdict(compare):
    base = "Nightly timings\nop,n,time_ms\na,8,1.5\na,16,-1\na,32,2.5\n"
    head = "op,n,time_us\na,8,1500\na,16,2000\na,32,2500\n"
    notes = "\n".join(json.loads(compare(base, head, flags=["--json"])[1])["notes"])
    assert "In 0.json, left out, negative times: 1." in notes
    assert "In 1.json, values are in time_us; parameters are n" in notes
    assert "import --dry-run" in notes
    assert not any(words in notes for words in ("above the header", "no device", "Not compared"))


def test_a_guess_about_both_files_is_told_once(compare):
    _, output = compare(*["M,N,Triton,Torch\n8,8,1.5,2.5\n8,16,2.5,3.5\n"] * 2)
    assert output.count("In both files") == output.count("--inputs") == output.count("--unit UNIT") == 1


def test_a_baselines_assumed_unit_is_told(compare):
    base, head = ({"benchmarks": [{"name": "a", "real_time": 5} | unit]} for unit in ({}, {"time_unit": "us"}))
    assert "In 0.json, no unit is stated, so the format's usual ns is taken" in compare(base, head)[1]


def test_of_several_runs_the_last_comparable_one_is_the_base(compare):
    bases = [run([result(50)]), run([result(100)]), run([result(50)], timer="cupti")]
    status, output = compare("\n".join(map(json.dumps, bases)), run())
    assert status == 0
    assert "holds 3 runs" in output


def test_every_suite_and_device_of_a_file_is_judged(compare):
    def file(first):
        other_gpu = {"kind": "cuda", "model": "A100"}
        return "\n".join(map(json.dumps, [run([result(first)], device=other_gpu), run(), run(suite="mul")]))

    assert compare(file(100), file(100))[0] == 0
    status, output = compare(file(100), file(300), flags=["--json"])
    [finding] = json.loads(output)["findings"]
    assert (status, finding["message"][:8]) == (1, "On A100,")


def printed(verdict, terminal=False):
    console = Console(file=io.StringIO(), width=80, height=24, force_terminal=terminal, color_system=None)
    print_verdict(verdict, console)
    return console.file.getvalue()


def test_hundreds_of_findings_stay_readable():
    command = "stridewatch bench " + "long/" * 30
    wrong = [untimed("incorrect", f"impl{n % 30}", n=n) | {"reproduce": command} for n in range(600)]
    output = printed(judge(make_run(*wrong)), terminal=True)
    assert output.count("\n") <= 24
    assert "Failing (600)" in output
    assert "`--all` shows the rest" in output
    assert command in output


@pytest.mark.parametrize("terminal", [False, True])
def test_users_text_stays_text(terminal):
    hostile = untimed("crashed", "[red]x[/blue] :smile:", message="\x1b[2J\x07") | {"reproduce": "a\n::error::b"}
    output = printed(judge(make_run(hostile)), terminal)
    assert "[red]x[/blue] :smile:" in output
    assert not {"\x1b", "\x07"} & set(output)
    assert "\n::error" not in output


def test_a_name_cannot_pass_for_a_log_command():
    output = printed(judge(make_run(untimed("crashed") | {"case": {"op": "::error::a", "impl": "##[error]b"}})))
    assert r":\:error::a [##\[error]b] crashed" in output
