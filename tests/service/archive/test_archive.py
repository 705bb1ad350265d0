import gzip
import json
import random

import pytest

from stridewatch import archive
from stridewatch.client import Client
from stridewatch.errors import InputError
from stridewatch.schema.alerts import Triage
from stridewatch.schema.rules import Rule
from tests.builders import result, run
from tests.service_fixtures import ADMIN_TOKEN, Project, eventually, stridewatch


@pytest.fixture(scope="module")
def source(service):
    """A project with history, a change point, a late baseline, a triaged alert, a rule and a schedule."""
    project, rng = (
        Project(service, default_branch="trunk", repository_url="https://example.com/kernels"),
        random.Random(2),
    )
    for n in [1, 0, *range(2, 24)]:
        results = [result(100 if n < 12 else 150, rng=rng, shape=[8, 8]), result(5, op="=mul <b>", rng=rng)]
        project.post(run(results, f"m{n}", [f"m{n - 1}"] if n else [], "trunk", hour=n))
    [alert] = project.client.alerts()
    project.client.triage(alert.id, Triage(state="acknowledged", note='née "slow"\nsecond line'))
    project.client.add_rule(Rule(pattern="dtype=int8", mute=True, reason="not shipped"))
    nightly = {
        "on": "schedule",
        "every": 86400,
        "start": "2999-01-01T00:00:00Z",
        "suite": "mul",
        "repo": "/srv/kernels",
    }
    project.http.post("/triggers", json=nightly).raise_for_status()
    [series] = project.client.series("index_add")
    eventually(lambda: project.client.history(series.id).changes)
    eventually(lambda: all(info.status for info in project.client.runs()))
    return project


@pytest.fixture(scope="module")
def exported(source, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "project.jsonl.gz"
    done = stridewatch("export", path, env=source.env)
    assert "24 runs, 1 alert, 1 rule, 1 trigger" in done.stdout, done.stderr
    return path


def lines(path):
    return gzip.decompress(path.read_bytes()).splitlines(keepends=True)


def test_a_restored_project_exports_the_same_lines(source, exported, project, tmp_path):
    done = stridewatch("import", exported, env=project.env)
    assert done.returncode == 0, done.stderr
    archive.export(project.client, tmp_path / "again.gz")
    expected = [line.replace(source.name.encode(), project.name.encode()) for line in lines(exported)]
    assert lines(tmp_path / "again.gz") == expected
    newest = next(source.client.runs()).id
    assert project.http.get(f"/runs/{newest}").json() == source.http.get(f"/runs/{newest}").json()
    [alert] = project.client.alerts()
    assert project.client.alert(alert.id).events[-1].note == 'née "slow"\nsecond line'
    assert "none of these were new" in archive.restore(exported, project.client)


def test_history_goes_on_after_a_restore_into_a_new_project(service, exported):
    client = Client(service.url, ADMIN_TOKEN, "made-by-restore")
    archive.restore(exported, client)
    for n in (24, 25):
        posted = run([result(100, shape=[8, 8]), result(5, op="=mul <b>")], f"m{n}", [f"m{n - 1}"], "trunk", hour=n)
        client.send("POST", client.in_project("/runs"), json.dumps(posted).encode())
        assert client.verdict(posted["id"]).baseline.runs == n
    assert [alert.state for alert in client.alerts()] == ["fixed"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: b"".join(whole[:-1]), "cut short"),
        (lambda whole: b"".join(whole)[:-3000], "cut short"),
        (lambda whole: gzip.compress(b"".join(whole))[:-500], "cut short"),
        (lambda whole: b"".join(whole).replace(b'"version":1', b'"version":2', 1), "upgrade Stridewatch"),
        (lambda whole: b"".join(whole).replace(b'"acknowledged"', b'"lost"'), r"line \d+: alert.state"),
    ],
)
def test_a_damaged_export_is_named_as_such_and_stores_nothing(exported, client, tmp_path, damage, cause):
    damaged = tmp_path / "damaged"
    damaged.write_bytes(damage(lines(exported)))
    assert archive.is_archive(damaged)
    with pytest.raises(InputError, match=cause):
        archive.restore(damaged, client)
    assert list(client.runs()) == []


def test_a_restore_never_makes_a_project_in_use_public(service, project, tmp_path):
    archive.export(Project(service, public=True).client, tmp_path / "public.jsonl")
    project.post(run())
    archive.restore(tmp_path / "public.jsonl", project.client)
    assert not project.client.project_info().public
