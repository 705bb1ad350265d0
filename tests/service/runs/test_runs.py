"""Posting, reading and listing runs."""

import copy
import gzip
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from stridewatch.schema.run import PostedRun
from stridewatch_service.errors import Problem
from stridewatch_service.runs.content import pack_run
from stridewatch_service.runs.parsing import parse_run
from tests.builders import result, run, sha

GZIP = {"Content-Encoding": "gzip"}


def many(count):
    return [result(10 + n, shape=[n]) for n in range(count)]


def changed(document, path, value):
    """A copy with the value at a path replaced, or removed where it is `...`."""
    document = holder = copy.deepcopy(document)
    for key in path[:-1]:
        holder = holder[key]
    if value is ...:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return document


@pytest.mark.parametrize("count", [1, 250, 251])
def test_a_run_comes_back_as_posted(project, count):
    posted = run(many(count), software={"torch": "2.11"}, suite="<b>'\"%_\\ ☃")
    posted["results"][0] |= {"samples": [1, 0.1 + 0.2, 5e-324, 1e30], "message": "]},{\u2028", "bytes": 2**63 - 1}
    posted["results"][0]["case"]["params"] |= {"z": 1.0, "a": {"nested": [None, True, 2**70]}}
    assert project.http.post("/runs", content=json.dumps(posted, indent=2)).status_code == 201
    assert project.http.get(f"/runs/{posted['id']}").json() == posted
    assert project.client.verdict(posted["id"]).status == "pass"


def test_the_same_run_again_is_harmless_however_it_is_spelled(project, client):
    posted = run(many(3))
    assert project.http.post("/runs", json=posted).status_code == 201
    spelled_out = PostedRun.model_validate(posted).model_dump_json()
    for body in (json.dumps(posted), json.dumps(posted, sort_keys=True, indent=1), spelled_out):
        assert project.http.post("/runs", content=body).status_code == 200
    assert project.http.post("/runs", content=gzip.compress(spelled_out.encode()), headers=GZIP).status_code == 200
    assert len(list(client.runs())) == 1


@pytest.mark.parametrize(("path", "value"), [(("results", 2, "samples", 19), 1.0), (("timer",), "another")])
def test_other_content_under_a_stored_id_is_a_conflict(project, path, value):
    posted = run(many(3))
    project.post(posted)
    response = project.http.post("/runs", json=changed(posted, path, value))
    assert (response.status_code, response.headers["content-type"]) == (409, "application/problem+json")
    assert project.http.get(f"/runs/{posted['id']}").json() == posted


def test_one_run_posted_by_many_at_once_is_stored_once(project):
    posted = run(many(20))
    with ThreadPoolExecutor(12) as pool:
        statuses = sorted(pool.map(lambda _: project.http.post("/runs", json=posted).status_code, range(12)))
    assert statuses == [200] * 11 + [201]
    assert project.http.get(f"/runs/{posted['id']}").json() == posted


MALFORMED = [
    (("id",), "7", "id"),
    (("commit",), ..., "commit"),
    (("commit", "sha"), "main", "commit.sha"),
    (("commit", "time"), "2026-01-01T00:00:00", "commit.time"),
    (("commit", "branch"), "a\x00b", "commit.branch"),
    (("commit", "subject"), "\ud800", "JSON"),
    (("device", "model"), "x" * 256, "device.model"),
    (("timers",), "events", "timers"),
    (("results",), [], "results"),
    (("results",), ..., "results"),
    (("results",), {"a": 1}, "results"),
    (("results", 1), None, "results[1]"),
    (("results", 0, "unit"), ..., "results[0]: unit"),
    (("results", 1, "sample"), [1], "results[1].sample"),
    (("results", 1, "samples"), [], "results[1]: samples"),
    (("results", 1, "samples", 2), -1, "results[1]: samples"),
    (("results", 1, "samples", 2), "1", "results[1].samples[2]"),
    (("results", 1, "samples", 2), float("nan"), "results[1].samples[2]"),
    (("results", 1, "samples", 2), float("-inf"), "results[1].samples[2]"),
    (("results", 1, "samples", 2), 10**400, "results[1].samples[2]"),
    (("results", 1, "case", "op"), "x" * 1001, "results[1].case.op"),
    (("results", 1, "case", "params", "a\x00"), 1, "results[1].case.params"),
    (("results", 1, "case", "params", "a"), float("nan"), "results[1].case.params"),
    (("results", 1, "case", "params", "a"), json.loads("[" * 9 + "]" * 9), "results[1].case.params"),
    (("results", 1, "case", "params", "shape"), [0], "results[1].case: repeats results[0]"),
]


def test_a_malformed_run_is_refused_by_field_and_nothing_is_stored(project, client):
    for path, value, named in MALFORMED:
        response = project.http.post("/runs", content=json.dumps(changed(run(many(2)), path, value)))
        assert response.status_code == 422, path
        assert named in response.json()["detail"], path
    for body in (b"", b"null", b"[]", b"{", b"\xff\xfe", b'{"\xff":1}', json.dumps(run()).encode() + b"x"):
        assert project.http.post("/runs", content=body).status_code == 422, body
    assert list(client.runs()) == list(client.series()) == []


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -1.0])
def test_a_bad_sample_at_the_end_of_a_large_run_is_named(project, client, value):
    body = json.dumps(changed(run(many(5000)), ("results", 4999, "samples", 3), value))
    assert len(body) > 2**20
    assert "results[4999]" in project.http.post("/runs", content=body).json()["detail"]
    assert list(client.runs()) == []


@given(st.data())
def test_checking_a_result_at_a_time_agrees_with_the_schema(data):
    body = bytearray(json.dumps(run(many(2), id=str(uuid.UUID(int=1)))).encode())
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(0, len(body) - 1))
        body[at : at + data.draw(st.integers(0, 2))] = data.draw(
            st.sampled_from([b"", *(bytes([c]) for c in b'0-e"\\,] \xff')])
        )
    try:
        expected = pack_run(PostedRun.model_validate_json(body)).digest()
    except ValidationError:
        with pytest.raises(Problem):
            parse_run(bytes(body))
    else:
        assert parse_run(bytes(body)).digest() == expected


def test_paging_shows_each_run_once_while_more_arrive(project):
    posted = [run(commit=n, hour=n) for n in range(7)]
    for one in posted:
        project.http.post("/runs", json=one).raise_for_status()
    seen, query = [], {"limit": 3}
    while query.get("cursor", True):
        page = project.http.get("/runs", params=query).json()
        seen += [item["id"] for item in page["items"]]
        query["cursor"] = page["next"]
        project.http.post("/runs", json=run(branch="topic")).raise_for_status()
    assert seen == [one["id"] for one in reversed(posted)]
    for bad in ({"cursor": "x"}, {"cursor": "9" * 30}, {"limit": 0}, {"limit": 1001}):
        response = project.http.get("/runs", params=bad)
        assert response.status_code == 422
        assert next(iter(bad)) in response.json()["detail"]


def test_runs_are_found_by_commit_branch_and_suite(project, client):
    first, second = run(commit="a", suite="one"), run(commit="b", branch="100%", suite="two")
    project.post(first)
    project.post(second)

    def found(**search):
        return [str(info.id) for info in client.runs(**search)]

    assert found(commit=sha("a")[:7].upper()) == found(suite="one") == [first["id"]]
    assert found(branch="100%") == [second["id"]]
    assert found(commit="%") == found(commit="_" * 40) == found(branch="%") == []
    assert project.http.get(f"/runs/{uuid.uuid4()}").status_code == 404
    assert project.http.get("/runs", params={"branch": "\x00"}).status_code == 400
