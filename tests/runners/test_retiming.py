import json

import pytest

from stridewatch.analysis.findings.judge import baseline_from, judge
from stridewatch.cli.main import main
from stridewatch.errors import ServiceUnreachable
from stridewatch.runfiles import read_run, write_run
from stridewatch.schema.run import Run
from stridewatch_runners import retiming
from stridewatch_runners.bench import BenchOptions, Interrupted
from tests import builders

USUAL = [100, 100, 100]


def make_run(times, **fields):
    """A case for each time, or for each dict of a result's fields."""
    results = [
        builders.result(100, n=n) | time if isinstance(time, dict) else builders.result(time, n=n)
        for n, time in enumerate(times)
    ]
    return Run.model_validate(builders.run(results, **fields))


def against_usual(run):
    return judge(run, baseline_from(make_run(USUAL), run))


@pytest.fixture
def processes(monkeypatch):
    """Scripts what each fresh process measures. Returns the options that each was then started with."""

    def script(*readings):
        started = []

        def run_suite(options, observer=None):
            reading = readings[len(started)]
            started.append(options)
            if isinstance(reading, BaseException):
                raise reading
            return make_run(reading).model_copy(update={"commit": options.commit})

        monkeypatch.setattr(retiming, "run_suite", run_suite)
        return started

    return script


def settled(**options):
    return retiming.run_and_settle(BenchOptions("suite.py", **options), against_usual)


def test_a_run_with_no_suspect_takes_one_process(processes):
    started = processes(USUAL)
    assert (against_usual(settled()).status, len(started)) == ("pass", 1)


def test_a_spike_is_dropped_at_once_and_a_slowdown_is_timed_three_times(processes):
    started = processes([150, 120, 100], *[[100, 120, 100]] * 3)
    run = settled(shard="1/1")
    first, second = (f"id={result.case.id}" for result in run.results[:2])
    assert [(each.filters, each.shard) for each in started[1:]] == [([first, second], None), *[([second], None)] * 2]
    assert [len(result.retimes) for result in run.results] == [1, 3, 0]
    assert min(run.results[0].samples) > 140
    assert [finding.position for finding in against_usual(run).findings if finding.fails] == [1]


def test_a_spike_that_was_cleared_hides_nothing_as_the_next_baseline(processes):
    processes([900, 105, 100], USUAL)
    base, run = settled(), make_run([800, 100, 100])
    assert "Two cases were slower at first, and cleared by measuring again." in against_usual(base).notes
    baseline = baseline_from(base, run)
    assert baseline.history.points["level"][0].round().tolist() == [100, 105, 100]
    [finding] = [finding for finding in judge(run, baseline).findings if finding.fails]
    assert finding.values == pytest.approx((800, 100), rel=0.01)


@pytest.mark.parametrize("again", [{"status": "crashed", "samples": []}, {"timer": "another"}])
def test_only_a_like_measurement_clears_a_suspect(processes, again):
    started = processes([150, 100, 100], [again, 100, 100])
    assert (against_usual(settled()).status, len(started)) == ("fail", 2)


def test_a_wrong_answer_while_timing_again_counts(processes):
    processes([150, 100, 100], [{"status": "incorrect", "samples": []}, 100, 100])
    assert [finding.kind for finding in against_usual(settled()).findings] == ["incorrect"]


def test_a_spent_budget_or_an_error_leaves_the_suspect_standing(processes):
    started = processes([150, 100, 100])
    assert (against_usual(settled(budget=0)).status, len(started)) == ("fail", 1)
    processes([150, 100, 100], ServiceUnreachable("no answer"))
    run = settled()
    assert (against_usual(run).status, run.warnings) == ("fail", ["Suspects could not be timed again: no answer"])


def test_an_interruption_keeps_the_whole_run(processes):
    processes([150, 100, 100], Interrupted(make_run([100])))
    with pytest.raises(Interrupted) as stopped:
        settled()
    assert len(stopped.value.run.results) == 3


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return stopped.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(("again", "code"), [(100, 0), (150, 1)])
def test_bench_and_compare_agree_on_a_base_file(processes, cli, tmp_path, again, code):
    write_run(make_run(USUAL), tmp_path / "base.json")
    processes([150, 100, 100], *[[again, 100, 100]] * 3)
    own_code, printed = cli("bench", "mul", "--base", "base.json", "--out", "run.json")
    assert (own_code, "slower than the baseline" in printed) == (0, bool(code))
    assert cli("compare", "base.json", "run.json")[0] == code


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--base", "absent.json"], "absent.json"),
        (["--base", "base.json", "--out", "base.json"], "would change its baseline"),
        (["--base", "base.json", "--post", "--commit", "a" * 40], "give one of them"),
    ],
)
def test_an_unusable_base_is_refused_before_measuring(processes, cli, tmp_path, flags, message):
    write_run(make_run(USUAL), tmp_path / "base.json")
    started = processes()
    code, printed = cli("bench", "mul", *flags)
    assert (code, message in printed, started) == (2, True, [])


@pytest.mark.parametrize(("again", "code"), [(100, 0), (150, 1)])
def test_bench_posts_once_and_prints_the_verdict_that_check_gives(
    processes, cli, project, monkeypatch, tmp_path, again, code
):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    project.post(json.loads(make_run(USUAL).model_dump_json()))
    processes([150, 100, 100], *[[again, 100, 100]] * 3)
    printed = cli("bench", "mul", "--post", "--commit", "b" * 40, "--branch", "main", "--out", "run.json")[1]
    assert ("slower than the baseline" in printed) == bool(code)
    assert cli("check", "--commit", "b" * 40)[0] == code
    assert (len(list(project.client.runs())), len(list(project.client.alerts()))) == (2, code)
    run = read_run(tmp_path / "run.json")
    assert project.client.run(run.id).results[0].retimes == run.results[0].retimes != []
    [series] = project.client.series("n=0")
    assert project.client.history(series.id).points[-1].value == pytest.approx(150, rel=0.01)
