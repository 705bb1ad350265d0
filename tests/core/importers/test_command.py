"""`stridewatch import`, alone and against a real service."""

import json
import random
from dataclasses import dataclass

import pytest

from stridewatch import archive
from stridewatch.cli.main import main
from stridewatch.git import git
from tests.builders import sha
from tests.core.importers import samples
from tests.service_fixtures import Project, eventually


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def runs(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run_import(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["import", *map(str, arguments)])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def post(project, run_import, monkeypatch):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return run_import


@pytest.fixture
def checkout(save, tmp_path):
    """Makes the current folder a repository, and returns its two commits."""
    git(tmp_path, "init", "--initial-branch=work")
    for subject in ("First", "Second"):
        git(tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "--allow-empty", "-m", subject)
    return git(tmp_path, "rev-list", "--reverse", "HEAD").split()


def test_a_dry_run_prints_runs_alone_and_needs_nothing(save, run_import):
    outcome = run_import(save(samples.LIGER), "--dry-run")
    assert outcome.code == 0
    assert [(run["suite"], "commit" in run) for run in outcome.runs] == [
        ("liger-kernel/rope", False),
        ("liger-kernel/geglu", False),
    ]
    assert "liger-kernel, 4 measurements in 2 runs" in outcome.err


def test_flags_reach_the_run(save, run_import):
    flags = "--unit ms --op mm --suite s --device H100 --environment e --reference b --branch x --date 2026-01-02"
    path = save("N,A,B\n8,1.5,2.5\n")
    (run,) = run_import(path, "--dry-run", "--commit", sha("a"), *flags.split()).runs
    assert run["commit"] == {"sha": sha("a"), "time": "2026-01-02T00:00:00Z", "branch": "x"}
    assert (run["suite"], run["environment"], run["reference"], run["device"]["kind"]) == ("s", "e", "b", "cuda")
    assert (run["results"][0]["case"]["op"], run["results"][0]["unit"]) == ("mm", "ms")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--better", "up"], "lower, higher or neither"),
        (["--commit", "abc123"], "neither a full sha"),
        (["--commit", sha("a")], "pass --date"),
        (["--format", "xml"], "not one of"),
        (["--suite", " "], "1 to 255"),
        (["--encoding", "rot13"], "not a text encoding"),
    ],
)
def test_bad_flags(save, run_import, flags, cause):
    outcome = run_import(save(samples.CUSTOM), "--dry-run", *flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err


def test_a_folder_passes_over_what_is_no_result(save, run_import):
    for name, content in {
        "a/x.json": samples.CUSTOM,
        "a/copy.json": samples.CUSTOM,
        "plot.png": b"\x89PNG\0\0\0\0\0\1",
    }.items():
        save(content, f"results/{name}")
    save("name, time = 1, 2\n", "results/bench.py")
    outcome = run_import("results", "--dry-run")
    assert (outcome.code, len(outcome.runs)) == (0, 1)
    assert "files in no known format: 2" in outcome.err
    assert "runs that repeat another exactly: 1" in outcome.err


def test_a_name_cannot_drive_the_terminal(save, run_import):
    path = save([{"name": "[bold]a\x9b2J", "unit": "s", "value": 1}], "x\x1b[2J.json")
    outcome = run_import(path, "--dry-run")
    assert "[bold]a\\x9b2J" in outcome.err
    assert "\x1b" not in outcome.err


def test_a_short_sha_is_completed_by_the_checkout(save, run_import, checkout):
    (run,) = run_import(save(f"op,time_ms,commit\na,1,{checkout[1][:8]}\n"), "--dry-run").runs
    assert (run["commit"]["sha"], run["commit"]["parents"]) == (checkout[1], [checkout[0]])


def test_importing_twice_changes_nothing(save, post, client, checkout):
    path = save(samples.FLAGGEMS_LOG)
    assert "Imported 1 run" in post(path).out
    assert "Imported 0 runs" in post(save(samples.FLAGGEMS_LOG.encode("utf-16"), "again.log")).out
    assert "Imported 0 runs" in post(save(post(path, "--dry-run").out, "runs.jsonl")).out
    (stored,) = client.runs()
    commit = client.run(stored.id).commit
    assert (commit.sha, commit.branch) == (checkout[1], "work")
    assert "slower_than_reference" in {finding.kind for finding in client.verdict(stored.id).findings}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (samples.TEXTS["gha-custom"][:-9], "cut short"),
        (samples.CUSTOM, "name no commit: pass --commit"),
        ("op,time_ms,commit\na,1,abc1234\n", "'abc1234' is not a full sha"),
    ],
)
def test_one_bad_file_stores_nothing(save, post, client, content, cause):
    outcome = post(save(samples.PYTEST, "good.json"), save(content))
    assert outcome.code == 2
    assert cause in outcome.err
    assert list(client.runs()) == []


def test_a_history_raises_alerts_on_its_past(save, post, client):
    rng = random.Random(0)
    times = [(100 if hour < 25 else 130) * rng.gauss(1, 0.005) for hour in range(40)]
    outcome = post(save(samples.history([[("fib", time, "ns/iter")] for time in times])))
    assert "40/40" in outcome.err
    assert len(list(client.runs(branch="main"))) == 40
    (alert,) = eventually(lambda: list(client.alerts()))
    assert (alert.kind, alert.good_sha, alert.bad_sha) == ("regression", sha(24), sha(25))


def test_an_export_is_restored_or_shown(save, post, client, service, tmp_path):
    post(save(samples.PYTEST))
    (stored,) = client.runs()
    client.verdict(stored.id)
    path = tmp_path / "backup" / "project.jsonl.gz"
    path.parent.mkdir()
    archive.export(client, path)
    assert [run["id"] for run in post(path, "--dry-run").runs] == [str(stored.id)]
    assert "import it alone" in post(path, "--suite", "x").err
    assert "files in no known format: 1" in post(path.parent).err
    other = Project(service)
    assert post(path, "--project", other.name).code == 0
    assert other.client.run(stored.id) == client.run(stored.id)
