"""The role `pull_request`, the token of each run, and retraction."""

import json

import pytest

from stridewatch import archive
from stridewatch.schema.project import ProjectChange
from stridewatch_service.commits.queries import ancestor_edges
from stridewatch_service.database.paging import Paging
from stridewatch_service.errors import Forbidden
from stridewatch_service.pipeline import decisions
from stridewatch_service.runs.queries import RunSearch, list_runs
from stridewatch_service.series.queries import list_series
from tests.builders import result, run, sha
from tests.service.in_process import WRONG, on_main, outcome
from tests.service_fixtures import Project, stridewatch


def test_a_pull_request_s_token_posts_nothing_that_is_or_becomes_history(pipeline):
    pipeline.commit(100)
    with pytest.raises(Forbidden, match="cannot post a run of main"):
        pipeline.post(on_main(1, outcome(100)), "pull_request")
    from_fork = on_main(1, outcome(100))
    from_fork["commit"] |= {"pull_request": 7, "tags": ["v1.0"]}
    rows = [pipeline.post(one, "pull_request") for one in (from_fork, run(commit="x", branch="next"))]
    trusted = pipeline.post(run(commit="y", branch="next"))
    decisions.change_project(pipeline.session, pipeline.project, ProjectChange(default_branch="next"))
    pipeline.session.expire_all()
    assert ([(row.mainline, row.tags) for row in rows], trusted.mainline) == ([(False, [])] * 2, True)


def test_a_pull_request_changes_neither_the_graph_nor_the_series_of_history(pipeline):
    def score(better):
        return result() | {"unit": "points", "better": better}

    pipeline.post(on_main(0, score("lower")))
    pipeline.post(on_main(1, score("lower")))
    claims = run([score("higher")], 2, [1, "invented"], "topic")
    claims["commit"]["ancestry"] = {sha(0): [sha(1)], sha(1): [sha("invented")]}
    pipeline.post(claims, "pull_request")
    [series] = list_series(pipeline.session, pipeline.project, None, Paging()).items
    assert series.better == "lower"
    pipeline.post(on_main(2, score("lower")))
    assert set(ancestor_edges(pipeline.session, pipeline.project.id, [sha(2)], 9)) == {
        (sha(2), sha(1)),
        (sha(1), sha(0)),
    }


def test_retracting_the_run_that_fixed_an_alert_brings_it_back(pipeline):
    rows = [pipeline.commit(change) for change in (100, 100, *[300] * 6, 100)]
    assert pipeline.states() == ["fixed"]
    pipeline.retract(rows[-1].uuid)
    assert pipeline.states() == ["open"]


def test_retracting_the_only_run_of_an_alert_takes_it_back(pipeline):
    pipeline.retract(pipeline.commit(WRONG).uuid)
    [alert] = pipeline.alerts("false_alarm")
    assert alert.events[-1].note == "Its run was retracted."


def test_a_forged_baseline_is_traced_retracted_and_stays_so_in_an_export(project, client, service, tmp_path):
    for number in range(3):
        project.post(on_main(number, result(100)))
    leaked, forged = project.token("write"), on_main(3, result(1000))
    project.http_with(leaked).post("/runs", json=forged).raise_for_status()
    client.verdict(forged["id"])
    slow = run([result(1000)], "pr", [3], "topic", hour=9)
    assert project.post(slow).status != "fail"

    listed = stridewatch("runs", "list", "--token", next(client.tokens()).id, "--json", env=project.env).stdout
    assert [(one["id"], one["posted_by"]["name"]) for one in map(json.loads, listed.splitlines())] == [
        (forged["id"], "a write token")
    ]
    done = stridewatch("runs", "retract", forged["id"], "--reason", "A leaked token.", env=project.env)
    assert done.returncode == 0, done.stderr
    verdict = client.verdict(slow["id"])
    assert (verdict.status, verdict.baseline.sha) == ("fail", sha(2))
    assert client.retract_run(forged["id"], "Again.").retraction.reason == "A leaked token."
    assert project.http.post("/runs", json=forged).status_code == 200

    archive.export(client, tmp_path / "all.gz")
    archive.restore(tmp_path / "all.gz", (restored := Project(service)).client)
    for each in (client, restored.client):
        assert list(each.runs(commit=sha(3))) == []
        [kept] = each.runs(commit=sha(3), include_retracted=True)
        assert (kept.posted_by.role, kept.retraction.actor) == ("write", "admin")
        assert [point.sha for point in each.history(next(each.series()).id).points] == [sha(n) for n in range(3)]
        assert [alert.state for alert in each.alerts()] == ["false_alarm"]


def shard(name, op, **fields):
    return on_main(0, outcome(100, op), shard=name, **fields)


@pytest.mark.parametrize("which", ["a shard", "the joined run"])
def test_shards_and_their_joined_run_are_retracted_together(pipeline, which):
    def standing():
        listed = list_runs(pipeline.session, pipeline.project, RunSearch(), Paging()).items
        return {run.shard: run.id for run in listed}

    pipeline.post(shard("1/2", "a"))
    pipeline.post(shard("2/2", "b"))
    pipeline.retract(standing()["1/2" if which == "a shard" else None])
    assert set(standing()) == ({"2/2"} if which == "a shard" else set())
    pipeline.post(shard("2/2", "b"))
    assert set(standing()) == {"2/2"}


def test_a_pull_request_s_shard_is_refused_on_main_and_joins_no_trusted_run(pipeline):
    with pytest.raises(Forbidden):
        pipeline.post(shard("1/2", "a"), "pull_request")
    pipeline.post(shard("1/2", "a", branch="next"), "pull_request")
    pipeline.post(shard("2/2", "b", branch="next"))
    assert len(list_runs(pipeline.session, pipeline.project, RunSearch(), Paging()).items) == 2
