import json
import socket
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from stridewatch.ci import gate
from stridewatch.ci.commit import current_commit
from stridewatch.client import Client
from stridewatch.errors import ServiceUnreachable
from stridewatch.git import read_commit
from stridewatch.schema.fleet import NewJob
from stridewatch.schema.verdict import Finding
from tests.builders import result, run, sha
from tests.core.ci.repositories import actions
from tests.core.ci.runs import at, fast, slow
from tests.service_fixtures import stridewatch

A = ("--commit", sha("a"))


@pytest.fixture
def clone(upstream, tmp_path, monkeypatch, check):
    """The current folder is a checkout of main."""
    clone = upstream.checkout(tmp_path / "clone", upstream.tip, shallow=False)
    clone.git("switch", "-q", "main")
    monkeypatch.chdir(clone.path)
    return clone


@pytest.fixture
def between_looks(monkeypatch):
    """Replaces the gate's clock. Each of its pauses does the next of some steps instead."""
    clock, steps = SimpleNamespace(now=0), []

    def sleep(seconds):
        clock.now += seconds
        if steps:
            steps.pop(0)()

    monkeypatch.setattr(gate, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: clock.now))
    return steps


def amend_verdicts(monkeypatch, changes):
    """Until the dictionary is emptied, every verdict has these fields."""
    real = Client.verdict
    monkeypatch.setattr(Client, "verdict", lambda *args, **named: real(*args, **named).model_copy(update=changes))


def test_with_no_flags_it_judges_the_checkout_and_links_to_the_run(project, clone):
    posted = at(current_commit(clone.path), slow())
    project.post(posted)
    done = stridewatch("check", cwd=clone.path, env=project.env)
    assert (done.returncode, done.stderr) == (1, "")
    assert "9.0x" in done.stdout
    assert f"{project.service.url}/projects/{project.name}/runs/{posted['id']}\n" in done.stdout


def test_the_newest_run_replaces_an_older_one(project, check):
    project.post(run(slow()))
    project.post(run(fast()))
    assert check(*A).code == 0
    project.post(run(slow()))
    assert check(*A).code == 1


@pytest.mark.parametrize(
    "other",
    [{"suite": "b"}, {"timer": "cupti"}, {"environment": "nightly"}, {"device": {"kind": "cuda", "model": "A100"}}],
)
def test_the_worst_of_several_kinds_of_run_wins(project, check, other):
    project.post(run(slow()))
    project.post(run(fast(), **other))
    done = check(*A, "--json")
    assert done.code == 1
    assert [each["status"] for each in json.loads(done.out)["runs"]] == ["fail", "pass"]


def test_named_suites_alone_count_and_each_needs_a_run(project, check):
    project.post(run(slow(), suite="bad"))
    project.post(run(fast(), suite="good"))
    assert check(*A, "--suite", "good").code == 0
    done = check(*A, "--suite", "good", "--suite", "absent")
    assert (done.code, done.out) == (2, "")
    assert "no run of 'absent'" in done.err


def test_a_subset_cannot_hide_a_failing_full_run(project, check):
    project.post(run(slow() + fast("mul")))
    project.post(run(fast(), filters=["index_add"]))
    assert check(*A).code == 1


def test_shards_all_count_until_each_is_run_again(project, check):
    project.post(run(slow(), filters=["index_add"]))
    project.post(run(fast("mul"), filters=["mul"]))
    assert check(*A).code == 1
    project.post(run(fast(), filters=["index_add"]))
    assert check(*A).code == 0


def test_a_full_run_replaces_a_subset_only_if_it_has_the_failing_case(project, check):
    project.post(run(slow(), filters=["index_add"]))
    project.post(run(fast("mul")))
    assert check(*A).code == 1
    project.post(run(fast("mul") + fast()))
    assert check(*A).code == 0


def test_a_rerun_that_skips_the_failing_case_does_not_clear_it(project, check):
    project.post(run(slow()))
    project.post(run([result(100, impl="torch"), {"case": result()["case"], "status": "skipped", "cause": "budget"}]))
    assert check(*A).code == 1


def test_another_branch_at_the_same_commit_cannot_clear_main(project, check, clone):
    commit = current_commit(clone.path)
    project.post(at(commit, slow()))
    assert project.post(at(commit.model_copy(update={"branch": "topic"}), slow())).status == "fail"
    project.post(at(commit.model_copy(update={"branch": "topic"}), fast()))
    assert check().code == 1
    assert check("--commit", commit.sha).code == 1
    clone.git("switch", "-qc", "topic")
    assert check().code == 0
    clone.git("switch", "-qc", "unmeasured")
    assert check().code == 1


def test_runs_of_uncommitted_changes_count_only_in_a_dirty_checkout(project, check, clone):
    (clone.path / "tip").write_text("edited")
    project.post(at(current_commit(clone.path), slow()))
    assert check().code == 1
    clone.git("restore", "tip")
    done = check()
    assert done.code == 2
    assert "uncommitted" in done.err
    assert check("--dirty").code == 1
    project.post(at(current_commit(clone.path), fast()))
    (clone.path / "tip").write_text("edited again")
    done = check()
    assert done.code == 0
    assert "did not measure" in done.out


def test_a_pull_request_is_not_blamed_for_what_main_broke_after_it_forked(
    project, check, upstream, tmp_path, setenv, monkeypatch
):
    for commit, time in ((upstream.first, 50), (upstream.fork_point, 50), (upstream.tip, 100)):
        project.post(at(read_commit(upstream.path, commit).model_copy(update={"branch": "main"}), [result(time)]))
    monkeypatch.chdir(upstream.checkout(tmp_path / "job", upstream.merge).path)
    setenv(actions(tmp_path, upstream.merge, "refs/pull/7/merge", upstream.pull_request("main", "fork")))
    project.post(at(current_commit(tmp_path / "job"), [result(100)]))
    done = check("--json")
    assert (done.code, json.loads(done.out)["runs"][0]["baseline"]["sha"]) == (0, upstream.tip)
    project.post(at(current_commit(tmp_path / "job"), [result(200)]))
    assert check().code == 1


def test_a_small_doubt_warns_or_exits_3_and_a_large_one_cannot_tell(project, check, monkeypatch):
    project.post(run(fast()))
    doubt = Finding(kind="regression", case=result()["case"], ratio=1.2, doubtful=True)
    amend_verdicts(monkeypatch, {"status": "inconclusive", "doubts": [doubt]})
    done = check(*A)
    assert done.code == 0
    assert "warning" in done.err
    assert check(*A, "--strict").code == 3
    doubt.ratio = 1.3
    assert [check(*A, *flags).code for flags in ([], ["--strict"], ["--partial"])] == [2, 2, 2]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "pass --commit"),
        (A, "has no run for commit"),
        (("--commit", "v9"), "does not know 'v9'"),
        ((*A, "--project", "absent"), "no project named absent"),
    ],
)
def test_what_it_cannot_tell_is_one_line_and_exit_2(check, arguments, words):
    done = check(*arguments)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert words in done.err


def test_an_absent_service_is_not_waited_for(check, between_looks, monkeypatch):
    monkeypatch.setitem(Client.__init__.__kwdefaults__, "attempts", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = check(*A, "--wait", "--url", f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert "cannot reach the service" in done.err


def test_an_abbreviated_sha_must_name_one_commit(project, check):
    for last in "12":
        posted = run(fast())
        posted["commit"]["sha"] = "a" * 39 + last
        project.post(posted)
        assert check("--commit", "AAAAAAA").code == {"1": 0, "2": 2}[last]


def test_wait_lasts_through_arrival_a_restart_and_confirmation(project, check, between_looks, monkeypatch):
    def away(*args, **named):
        raise ServiceUnreachable("restarting")

    unconfirmed, runs = {"confirming": True, "status": "pass"}, Client.runs
    amend_verdicts(monkeypatch, unconfirmed)
    between_looks += [
        lambda: project.post(run(slow())),
        lambda: monkeypatch.setattr(Client, "runs", away),
        lambda: monkeypatch.setattr(Client, "runs", runs),
        unconfirmed.clear,
    ]
    done = check(*A, "--wait")
    assert (done.code, between_looks) == (1, [])
    assert "measuring again" in done.err


def test_when_time_is_up_no_run_is_2_and_an_unconfirmed_verdict_stands(project, check, between_looks, monkeypatch):
    done = check(*A, "--wait", "--timeout", 1)
    assert done.code == 2
    assert "after waiting 1 s" in done.err
    project.post(run(slow()))
    amend_verdicts(monkeypatch, {"confirming": True})
    done = check(*A, "--wait", "--timeout", 1)
    assert done.code == 1
    assert "may change" in done.err


def test_wait_lasts_while_the_fleet_has_a_job_for_the_commit(project, client, check, between_looks):
    project.post(run(fast(), suite="mul"))
    job, _ = client.queue_job(NewJob(suite="index_add", repo="https://git.example/lib", commit=sha("a")))
    assert check(*A).code == 2
    assert check(*A, "--wait", "--suite", "mul").err == ""
    done = check(*A, "--wait", "--timeout", 0)
    assert (done.code, f"Job {job.id}, of index_add, has not yet measured" in done.err) == (2, True)
    between_looks += [lambda: project.post(run(slow(), suite="index_add")), lambda: client.cancel_job(job.id)]
    assert (check(*A, "--wait").code, between_looks) == (1, [])


def test_it_writes_every_format_and_adds_to_the_step_summary(project, check, tmp_path, setenv):
    posted = run(slow())
    project.post(posted)
    (summary := tmp_path / "summary.md").write_text("Earlier\n")
    setenv({"GITHUB_STEP_SUMMARY": summary})
    done = check(*A, *(f"--out-{name}=new/{name}" for name in ("text", "json", "markdown", "junit")))
    written = {path.name: path.read_text() for path in (tmp_path / "new").iterdir()}
    assert (done.code, written["text"]) == (1, done.out)
    [finding] = json.loads(written["json"])["findings"]
    assert (finding["kind"], finding["run_id"]) == ("slower_than_reference", posted["id"])
    assert ElementTree.fromstring(written["junit"]).get("failures") == "1"
    assert summary.read_text() == f"Earlier\n\n{written['markdown']}"


@pytest.mark.parametrize(("results", "code"), [(fast(), 2), (slow(), 1)])
def test_a_report_that_cannot_be_written_hides_no_verdict(project, check, tmp_path, results, code):
    project.post(run(results))
    done = check(*A, "--out-junit", tmp_path, "--out-json", "report.json")
    assert done.code == code
    assert "cannot write" in done.err
    assert f"Commit {sha('a')[:8]}: {json.loads((tmp_path / 'report.json').read_text())['status'].upper()}" in done.out


def test_a_cases_name_gives_the_actions_runner_no_orders(project, check, setenv):
    project.post(run(slow("::error::boo")))
    setenv({"GITHUB_ACTIONS": "true"})
    naming = [line for line in check(*A).out.splitlines() if "error::boo" in line]
    assert naming
    assert not any(line.lstrip().startswith("::") for line in naming)


def test_a_suites_name_gives_the_actions_runner_no_orders(project, check, setenv):
    project.post(run(suite="::error::boo"))
    setenv({"GITHUB_ACTIONS": "true"})
    assert check(*A).out.startswith(r":\:error::boo")
