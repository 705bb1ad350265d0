"""`stridewatch db prune`."""

import statistics
from datetime import UTC, datetime

import pytest

from stridewatch import archive
from stridewatch.errors import InputError
from stridewatch_service.commands import db
from stridewatch_service.operations.retention import THINNED
from tests.service.furnishing import commit, everything
from tests.service_fixtures import Project, stridewatch


@pytest.fixture
def prune(project, monkeypatch, capsys):
    monkeypatch.setenv("STRIDEWATCH_DATABASE_URL", project.service.env["STRIDEWATCH_DATABASE_URL"])

    def run(**options):
        db.prune(project=project.name, **options)
        return capsys.readouterr().out

    return run


def now():
    return datetime.now(UTC).isoformat()


def test_thinning_keeps_history_verdicts_and_what_alerts_cite(project, client, prune):
    runs = [commit(number, 1.5 if number >= 4 else 1) for number in range(7)]
    runs[1]["commit"]["tags"] = ["v1.0"]
    for posted in runs[:6]:
        project.post(posted)
    cutoff, elsewhere = now(), Project(project.service)
    project.post(runs[6])
    elsewhere.post(runs[0])
    before, compared = everything(project.http), client.compare(runs[0]["id"], runs[5]["id"])

    assert prune(samples_older_than=cutoff, dry_run=True) == "Would thin three runs.\n"
    assert everything(project.http) == before
    assert prune(samples_older_than=cutoff) == "Thinned three runs.\n"
    after = everything(project.http)
    assert {path for path in before if before[path] != after[path]} == {f"/runs/{runs[n]['id']}" for n in (0, 2, 5)}
    assert client.compare(runs[0]["id"], runs[5]["id"]).findings == compared.findings != []
    assert elsewhere.http.get(f"/runs/{runs[0]['id']}").json() == runs[0]

    thinned = after[f"/runs/{runs[0]['id']}"]
    assert thinned["warnings"] == [THINNED]
    for kept, posted in zip(thinned["results"], runs[0]["results"], strict=True):
        assert (len(kept["samples"]), kept["samples"][2]) == (5, statistics.median(posted["samples"]))
        assert kept | {"samples": posted["samples"]} == posted
    assert [project.http.post("/runs", json=again).status_code for again in (runs[0], thinned)] == [200, 200]
    assert project.http.post("/runs", json=runs[0] | {"timer": "another"}).status_code == 409
    assert prune(samples_older_than=cutoff) == "Thinned no runs.\n"


def test_a_thinned_run_keeps_its_place_in_history_through_an_export(project, prune, tmp_path):
    def histories(client):
        return sorted(
            (one.level, one.noise, one.detectable) for one in map(client.history, (s.id for s in client.series()))
        )

    for number in range(4):
        project.post(commit(number))
    assert prune(samples_older_than=now()) == "Thinned four runs.\n"
    archive.export(project.client, tmp_path / "thinned.jsonl")
    restored = Project(project.service).client
    archive.restore(tmp_path / "thinned.jsonl", restored)
    assert histories(restored) == histories(project.client)


def test_only_branches_that_have_gone_quiet_are_deleted(project, client):
    kept = [commit(0), commit(1, branch="busy"), commit(1, branch="released")]
    kept[2]["commit"]["tags"] = ["v1.0"]
    for posted in [*kept, commit(1, branch="abandoned"), commit(2, branch="abandoned")]:
        project.post(posted)
    cutoff = now()
    project.post(latest := commit(2, branch="busy"))
    done = stridewatch(
        "db", "prune", "--branches-older-than", cutoff, "--project", project.name, env=project.service.env
    )
    assert (done.stdout, done.stderr) == ("Deleted two runs of stale branches.\n", "")
    assert {str(info.id) for info in client.runs()} == {posted["id"] for posted in [*kept, latest]}


@pytest.mark.parametrize(
    ("options", "reason"), [({}, "give --samples"), ({"samples_older_than": "90"}, "neither a span")]
)
def test_prune_does_nothing_unless_told_what(prune, options, reason):
    with pytest.raises(InputError, match=reason):
        prune(**options)
