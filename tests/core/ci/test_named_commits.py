"""A commit that is named, by `--commit` or by an imported file, is placed as the one that is checked out."""

import pytest

from stridewatch.ci.commit import current_commit
from stridewatch.importers.options import Options
from stridewatch.importers.placing import Placer
from stridewatch.importers.reading import read_file
from stridewatch_runners.commands.bench import _commit
from tests.core.ci.repositories import actions


def place(commit):
    return commit.sha, commit.branch, commit.base, commit.pull_request


@pytest.fixture
def built(upstream, tmp_path, setenv, monkeypatch):
    folder = upstream.checkout(tmp_path / "job", upstream.merge).path
    monkeypatch.chdir(folder)
    setenv(actions(tmp_path, upstream.merge, "refs/pull/7/merge", upstream.pull_request()))
    commit = current_commit(folder)
    assert (commit.branch, commit.pull_request, commit.base) == ("feature", 7, commit.parents[0])
    return commit


def test_bench_keeps_the_jobs_place(built, tmp_path, monkeypatch):
    for revision in (built.sha, built.sha[:10], "HEAD"):
        assert place(_commit(None, revision, None, required=True)) == place(built)
    monkeypatch.chdir(tmp_path)
    assert place(_commit(None, built.sha, None, required=True)) == (built.sha, "feature", None, 7)
    assert _commit(None, "1" * 40, None, required=True).pull_request is None


@pytest.mark.parametrize("in_file", [False, True])
def test_an_import_in_a_pull_request_is_no_history(built, tmp_path, in_file):
    (path := tmp_path / "times.csv").write_text(f"op,time_ms,date,commit\na,1.5,2026-01-01,{built.sha * in_file}\n")
    [run] = Placer(None if in_file else built.sha, default_branch="main").place([read_file(path, Options())])
    assert place(run.commit) == place(built)
