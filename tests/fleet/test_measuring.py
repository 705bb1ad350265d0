"""The whole way, with torch. A kernel's time is a sleep, which a loaded machine does not hide."""

import json
import os

from stridewatch.schema.case import Case
from stridewatch_runners.fleet.trees import Workshop
from stridewatch_runners.paired.bisecting import Question, bisect
from tests.service_fixtures import stridewatch

SUITE = """
import time

import torch

import stridewatch


def ours(x):
    time.sleep({seconds})
    return x * {factor}


double = stridewatch.Operator(
    "double", inputs=lambda: torch.randn(8), reference=lambda x: x * 2, impls={{"ours": ours}},
    layouts=["contiguous"], time_reference=False,
)
"""
CASE = Case(op="double", impl="ours", params={"layout": "contiguous"})


def suite(seconds=0, factor=2):
    return {"suite.py": SUITE.format(seconds=seconds, factor=factor)}


def test_a_regression_is_confirmed_and_bisected_with_no_person(project, repo, daemons):
    first, good, guilty = repo.commit(suite()), repo.commit(), repo.commit(suite(0.01), "Wait a little")
    for options in (["--commit", first], []):
        assert stridewatch("queue", "suite.py", "--repo", repo.path, *options, env=project.env).returncode == 0
    daemons.until_idle(project, repo)
    jobs = [(job.kind, job.state) for job in project.client.jobs()]
    assert jobs == [(kind, "done") for kind in ("bisect", "confirm", "measure", "measure")]
    [alert] = project.client.alerts()
    assert (alert.kind, alert.good_sha, alert.bad_sha) == ("regression", good, guilty)
    assert "Measured again" in alert.message
    assert f'It came with {guilty[:8]}, "Wait a little".' in project.client.alert(alert.id).events[-1].note
    assert stridewatch("check", "--wait", env=project.env, cwd=repo.path).returncode == 1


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
