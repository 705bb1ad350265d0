"""Bisection and `ab`, with torch and no service."""

import json
import os

from stridewatch_runners.checkouts.trees import Workshop
from stridewatch_runners.paired.bisecting import Question, bisect
from tests.runners.sleeper import CASE, suite
from tests.service_fixtures import stridewatch


def test_a_wrong_result_is_bisected_to_a_range_around_a_commit_that_does_not_build(tmp_path, repo):
    good = repo.commit(suite())
    broken = repo.commit({"stridewatch.toml": 'build = "false"'})
    bad = repo.commit(suite(factor=3) | {"stridewatch.toml": ""})
    workshop = Workshop(tmp_path / "work", repo.path, str(repo.path), os.environ, print)
    found = bisect(workshop, "cpu", Question("suite.py", None, bad, {CASE.id: 1.1}, "incorrect"))
    assert (found.good, found.skipped, found.bad) == (good, [broken], bad)
    assert "one commit between them gave no answer. double [ours] (contiguous) is wrong" in found.message


def test_ab_sets_the_working_tree_against_a_commit(tmp_path, repo):
    repo.commit(suite())
    (repo.path / "suite.py").write_text(suite(0.01)["suite.py"])
    done = stridewatch(
        "ab", "main", ".", "suite.py", "--device=cpu", "--json", f"--work-dir={tmp_path}/work", cwd=repo.path
    )
    assert done.returncode == 1, done.stderr
    [paired] = json.loads(done.stdout)["cases"]
    assert (paired["change"], paired["head_us"] > 10_000) == ("slower", True)
    assert repo.git("status", "--short") == "M suite.py"


def test_ab_names_what_it_cannot_use(tmp_path, repo):
    repo.commit(suite())
    for arguments, reason in (
        (["main", "absent", "suite.py"], "the repository has no commit, branch or tag 'absent'"),
        (["main", "main", "other.py"], "has no file other.py"),
    ):
        done = stridewatch("ab", *arguments, "--device=cpu", f"--work-dir={tmp_path}/work", cwd=repo.path)
        assert (done.returncode, reason in done.stderr.splitlines()[-1]) == (2, True)
