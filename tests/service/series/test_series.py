"""Series, comparisons and what moved."""

import random

import pytest
from sqlalchemy import create_engine, select
from sqlalchemy.orm import Session

from stridewatch.analysis.findings.judge import baseline_from, judge
from stridewatch.schema.run import Run
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.jobs.background import enqueue
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series import examining
from stridewatch_service.series.models import Change, Summary
from stridewatch_service.verdicts.actions import JUDGE
from tests.builders import result, run, sha
from tests.service.furnishing import commit


@pytest.fixture
def session(service):
    engine = create_engine(service.env["STRIDEWATCH_DATABASE_URL"])
    with Session(engine) as opened:
        yield opened
    engine.dispose()


def row_of(session, posted):
    return session.scalar(select(RunRow).where(RunRow.uuid == posted["id"]))


def test_each_kind_of_machine_is_allowed_its_own_noise(project, client):
    kinds = {"gpu": {}, "cpu": {"device": {"kind": "cpu", "model": "Xeon"}}, "imported": {"source": "imported"}}
    for name, fields in kinds.items():
        for n, time in enumerate((1000, 1040)):
            project.post(run([result(time, op=name)], n, [n - 1], hour=n, suite=name, **fields))
    assert [moved.series.case.op for moved in client.slower(sha(0))] == ["gpu"]
    noise = {series.case.op: client.history(series.id).detectable for series in client.series()}
    assert noise["gpu"] < min(noise["imported"], noise["cpu"])


def test_stored_runs_compare_as_their_files_do(project, client):
    base, head = commit(0), commit(1, 2.5, branch="topic")
    del head["results"][0]
    project.post(base)
    project.post(head)
    files = [Run.model_validate(posted) for posted in (base, head)]
    expected = judge(files[1], baseline_from(*files))
    assert {finding.kind for finding in expected.findings} == {"regression", "layout_cliff", "missing"}
    assert client.compare("main", "topic").model_dump() == expected.model_dump()


def test_parameters_that_python_finds_equal_are_different_cases(project, client):
    values = [1, 1.0, True, "1", [1]]
    project.post(run([result(op="a\t\\N\n", n=value) for value in values]))
    assert [repr(series.case.params["n"]) for series in client.series()][::-1] == list(map(repr, values))


def test_a_series_keeps_its_history_when_its_direction_is_corrected(project, client):
    for n, better in enumerate(("lower", "higher")):
        project.post(run([result() | {"unit": "points", "better": better}], n, [n - 1], hour=n))
    [series] = client.series()
    assert (series.better, len(client.history(series.id).points)) == ("higher", 2)


def test_examining_some_series_at_a_time_finds_each_step(project, session, monkeypatch):
    rng = random.Random(0)
    for n in range(16):
        results = [result(130 if n >= 5 + k else 100, op=f"op{k}", rng=rng) for k in range(6)]
        project.post(last := run(results, n, [n - 1], hour=n))
    row = row_of(session, last)
    hold(session, Lock.STREAM, row.stream_id)  # first, as the service's own examining takes it
    session.get_one(Summary, row.id).examined = False
    monkeypatch.setattr(examining, "_MOST_POINTS", 40)
    examining.examine(session, row.stream_id)
    steps = select(RunRow.sha).join(Change).where(RunRow.stream_id == row.stream_id).order_by(Change.series_id)
    assert session.scalars(steps).all() == [sha(5 + k) for k in range(6)]


def test_a_verdict_is_not_ready_while_its_run_waits_to_be_judged_again(project, session):
    project.post(posted := run())
    row = row_of(session, posted)
    enqueue(session, row.project_id, JUDGE, {"run": row.id}, delay=3600)
    session.commit()
    assert project.http.get(f"/runs/{posted['id']}/verdict?wait=0").status_code == 202
