"""Which run a run is judged against, over the shapes that git history takes."""

import random

from tests.builders import result, run, sha
from tests.service_fixtures import eventually


def timed(time, seed=0):
    return [result(time, rng=random.Random(seed))]


def post_main(project, times, start=0):
    """Commits m0, m1, ... in a line."""
    for n, time in enumerate(times, start):
        project.post(run(timed(time, n), f"m{n}", [f"m{n - 1}"] if n else [], hour=n))


def kinds(verdict):
    return [finding.kind for finding in verdict.findings]


def test_a_first_run_passes_and_says_why_it_has_no_baseline(project):
    verdict = project.post(run())
    assert (verdict.status, verdict.baseline) == ("pass", None)
    assert any("No earlier clean commit of main" in note for note in verdict.notes)


def test_a_slower_commit_fails_against_its_parent(project):
    post_main(project, [100])
    verdict = project.post(run(timed(700), "m1", ["m0"], hour=1))
    assert (verdict.status, kinds(verdict)) == ("fail", ["regression"])
    assert (verdict.baseline.sha, verdict.baseline.relation) == (sha("m0"), "parent")


def test_a_pull_request_is_judged_at_its_fork_point_not_at_the_head(project):
    post_main(project, [200, 200, 200, 100, 100])
    verdict = project.post(run(timed(200), "pr", ["m2"], "topic", hour=9))
    assert (verdict.status, verdict.baseline.sha, verdict.baseline.relation) == ("pass", sha("m2"), "fork_point")


def test_a_second_push_is_not_judged_against_the_first(project):
    post_main(project, [100, 100])
    project.post(run(timed(300), "push1", ["m1"], "topic", hour=5))
    verdict = project.post(run(timed(300), "push2", ["push1"], "topic", hour=6))
    assert (verdict.status, verdict.baseline.sha) == ("fail", sha("m1"))


def test_merging_main_into_a_branch_moves_its_fork_point(project):
    post_main(project, [100, 100, 200, 200])
    project.post(run(timed(100), "topic", ["m0"], "topic", hour=5))
    verdict = project.post(run(timed(200), "merge", ["topic", "m3"], "topic", hour=6))
    assert (verdict.status, verdict.baseline.sha) == ("pass", sha("m3"))


def test_commits_dropped_by_a_force_push_are_no_baseline(project):
    post_main(project, [100, 100, 20, 20])
    verdict = project.post(run(timed(100), "rewritten", ["m1"], hour=9))
    assert (verdict.status, verdict.baseline.sha, verdict.baseline.runs) == ("pass", sha("m1"), 2)


def test_ancestry_bridges_commits_with_no_run(project):
    post_main(project, [100, 100, 50])
    posted = run(timed(100), "pr", ["gap2"], "topic", hour=9)
    posted["commit"]["ancestry"] = {sha("gap2"): [sha("gap1")], sha("gap1"): [sha("m1")]}
    assert project.post(posted).baseline.sha == sha("m1")


def test_a_shallow_clone_can_name_its_fork_point(project):
    post_main(project, [100, 100, 50])
    posted = run(timed(100), "pr", ["unknown"], "topic", hour=9)
    posted["commit"]["base"] = sha("m1")
    verdict = project.post(posted)
    assert (verdict.status, verdict.baseline.sha, verdict.baseline.relation) == ("pass", sha("m1"), "fork_point")


def test_the_start_of_a_shallow_push_is_an_ancestor_not_the_parent(project):
    post_main(project, [100])
    posted = run(timed(100), "m3", ["m2"], hour=3)
    posted["commit"]["base"] = sha("m0")
    assert project.post(posted).baseline.relation == "ancestor"


def test_unknown_ancestry_falls_back_on_time_and_says_so(project):
    post_main(project, [100, 100])
    verdict = project.post(run(timed(700), "pr", ["unknown"], "topic", hour=9))
    assert (verdict.status, verdict.baseline.sha, verdict.baseline.relation) == ("fail", sha("m1"), "by_time")


def test_a_rerun_does_not_clear_a_regression(project):
    post_main(project, [100, 300])
    verdict = project.post(run(timed(300), "m1", ["m0"], hour=1))
    assert (verdict.status, verdict.baseline.sha) == ("fail", sha("m0"))


def test_a_dirty_tree_is_judged_against_its_commit_and_never_becomes_history(project):
    post_main(project, [100, 100])
    dirty = run(timed(20), "m1", ["m0"], hour=1)
    dirty["commit"]["dirty"] = True
    assert project.post(dirty).baseline.relation == "same_commit"
    verdict = project.post(run(timed(100), "m2", ["m1"], hour=2))
    assert (verdict.status, verdict.baseline.runs) == ("pass", 2)


def test_a_forks_branch_named_main_is_not_history(project):
    post_main(project, [100])
    forked = run(timed(20), "fork1", ["m0"], hour=1)
    forked["commit"]["pull_request"] = 7
    project.post(forked)
    assert project.post(run(timed(100), "next", ["fork1"], "topic", hour=2)).baseline.sha == sha("m0")


def test_a_run_is_judged_again_when_its_parent_arrives_late(project):
    child = run(timed(300), "m1", ["m0"], hour=1)
    assert project.post(child).status == "pass"
    post_main(project, [100])
    assert eventually(lambda: project.client.verdict(child["id"]).baseline).sha == sha("m0")
    assert project.client.verdict(child["id"]).status == "fail"


def test_other_timers_models_and_environments_are_never_compared(project):
    post_main(project, [100])
    for other in ({"timer": "cupti-cold"}, {"environment": "nightly"}, {"device": {"kind": "cuda", "model": "A100"}}):
        assert project.post(run(timed(900), "m1", ["m0"], hour=1, **other)).baseline is None


def slow_pair(**params):
    return [result(100, impl="torch", **params), result(800, **params)]


def test_a_finding_stays_known_across_a_subset_run(project):
    both = slow_pair(n=1) + slow_pair(n=2)
    assert project.post(run(both, "m0")).status == "fail"
    assert project.post(run(slow_pair(n=1), "m1", ["m0"], hour=1, filters=["n=1"])).status == "pass"
    verdict = project.post(run(both, "pr", ["m1"], "topic", hour=2))
    assert (verdict.status, [finding.known for finding in verdict.findings]) == ("pass", [True, True])


def test_many_subset_runs_do_not_push_the_whole_ones_out_of_history(project):
    project.post(run([result(n=1), result(n=2)], "m0"))
    for n in range(1, 111):
        project.post(run([result(n=1)], f"m{n}", [f"m{n - 1}"], hour=n, filters=["n=1"]))
    verdict = project.post(run([result(n=1), result(900, n=2)], "pr", ["m110"], "topic", hour=200))
    assert (kinds(verdict), verdict.baseline.sha, verdict.baseline.runs) == (["regression"], sha("m110"), 60)


def test_a_case_that_the_baseline_had_is_missing(project):
    project.post(run([result(n=1), result(n=2)], "m0"))
    verdict = project.post(run([result(n=1)], "pr", ["m0"], "topic", hour=1))
    assert [(finding.kind, finding.case.params) for finding in verdict.findings] == [("missing", {"n": 2})]


def test_any_two_commits_can_be_compared(project):
    post_main(project, [100, 100, 300])
    assert kinds(project.client.compare(sha("m0")[:8], "main")) == ["regression"]
    assert kinds(project.client.compare(sha("m2"), sha("m1"))) == ["improvement"]
    assert project.http.get("/compare", params={"base": "nothing", "head": "main"}).status_code == 404
