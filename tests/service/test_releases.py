"""What any release stored still opens, and what it offered is still offered."""

import copy
import gzip
import json

import httpx
import pytest

from stridewatch import archive
from stridewatch.analysis.findings.judge import judge
from stridewatch.runfiles import dump_run, read_run
from stridewatch_service.commands import db
from tests.fixtures.make_release import RELEASES
from tests.service.furnishing import commit
from tests.service_fixtures import ADMIN_TOKEN, Service

each_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)


def within(old, new):
    """`new`, less the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: within(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def features(document):
    """Every route, parameter, status, field, type and choice that a document offers, and all that it demands."""
    offered, demanded = set(), set()

    def walk(schema, at, sent, seen=()):
        if name := schema.get("$ref"):
            if name not in seen:
                walk(document["components"]["schemas"][name.rpartition("/")[2]], at, sent, (*seen, name))
            return
        offered.add(at)
        offered.update(f"{at} is {choice}" for choice in [schema.get("type"), *schema.get("enum", ())] if choice)
        demanded.update(f"{at}.{name}" for name in schema.get("required", ()) if sent)
        for name, field in schema.get("properties", {}).items():
            walk(field, f"{at}.{name}", sent, seen)
        for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            walk(option, at, sent, seen)
        if "items" in schema:
            walk(schema["items"], f"{at}[]", sent, seen)

    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            for parameter in operation.get("parameters", ()):
                walk(parameter["schema"], f"{route}.{parameter['name']}", sent=True)
                demanded.update([f"{route}.{parameter['name']}"] if parameter.get("required") else [])
            for part, message in {"body": operation.get("requestBody", {}), **operation["responses"]}.items():
                offered.update([route, f"{route} {part}"])
                for content in message.get("content", {}).values():
                    walk(content.get("schema", {}), f"{route} {part}", sent=part == "body")
    return offered, demanded


def breaks(old, new):
    (offered, demanded), (offers, demands) = features(old), features(new)
    newly_required = {field for field in demands - demanded if field.rpartition(".")[0] in offered}
    return sorted([*(f"gone: {one}" for one in offered - offers), *(f"required: {one}" for one in newly_required)])


@each_release
def test_its_database_opens_whole_and_its_history_goes_on(release, new_database, open_folder, monkeypatch):
    recorded = json.loads((release / "answers.json").read_text())
    monkeypatch.setenv("STRIDEWATCH_DATABASE_URL", new_database())
    db.restore(release / "backup.zip")
    with (
        Service(open_folder) as service,
        httpx.Client(headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}, timeout=90) as http,
    ):
        root = f"{service.url}/api/v1/projects/{recorded['project']}"
        for path, answer in recorded["answers"].items():
            assert within(answer, http.get(root + path).json()) == answer, path
        assert http.post(f"{root}/runs", content=(release / "run.json").read_bytes()).status_code == 200
        slower = commit(6, 2, branch="another")
        http.post(f"{root}/runs", json=slower).raise_for_status()
        verdict = http.get(f"{root}/runs/{slower['id']}/verdict?wait=60").json()
        assert (verdict["status"], verdict["baseline"]["runs"]) == ("fail", 6)
        assert "regression" in [finding["kind"] for finding in verdict["findings"]]
        still_slow = commit(6, 1.5)
        http.post(f"{root}/runs", json=still_slow).raise_for_status()
        http.get(f"{root}/runs/{still_slow['id']}/verdict?wait=60")
        alerts = recorded["answers"]["/alerts"]
        assert within(alerts, http.get(f"{root}/alerts").json()) == alerts


@each_release
def test_its_run_file_is_read_and_judged(release):
    run = read_run(release / "run.json")
    assert json.loads(dump_run(run)) == json.loads((release / "run.json").read_text())
    assert judge(run).status == "pass"


@each_release
def test_its_export_is_restored_whole(release, project, tmp_path):
    def records(path):
        return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]

    archive.restore(release / "export.jsonl.gz", project.client)
    archive.export(project.client, tmp_path / "again.gz")
    old, new = records(release / "export.jsonl.gz"), records(tmp_path / "again.gz")
    old[0]["settings"]["name"] = project.name
    assert {"rule", "trigger", "run", "alert"} <= {record["record"] for record in old}
    assert within(old, new) == old


def described(service):
    return httpx.get(f"{service.url}/openapi.json", timeout=60).json()


@each_release
def test_its_api_is_kept(release, service):
    assert breaks(json.loads((release / "openapi.json").read_text()), described(service)) == []


def test_a_break_in_the_api_would_be_noticed(service):
    old = described(service)
    new = copy.deepcopy(old)
    del new["paths"]["/healthz"], new["components"]["schemas"]["Verdict"]["properties"]["notes"]
    new["components"]["schemas"]["NewProject"]["required"].append("public")
    assert {
        "gone: GET /healthz",
        "gone: GET /api/v1/projects/{project}/compare 200.notes",
        "required: POST /api/v1/projects body.public",
    } <= set(breaks(old, new))
