"""Issuing and revoking tokens, failed sign-ins, and keeping secrets out of the log and the database."""

import json
import logging

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import create_engine, text

from stridewatch_service.operations.logs import JsonLines
from stridewatch_service.tokens.throttle import FAILURES_A_MINUTE
from tests.builders import run
from tests.service_fixtures import ADMIN_TOKEN, Project, Service, eventually


@pytest.fixture(scope="module")
def talkative(session_folder, new_database):
    """A service of this module's own, since its throttle gets tripped, that logs every request."""
    with Service(session_folder, "--log-level", "info", env={"STRIDEWATCH_DATABASE_URL": new_database()}) as running:
        yield running


def test_a_revoked_token_stops_working_at_once(project, client):
    http = project.http_with(project.token("write"))
    assert http.post("/runs", json=run()).status_code == 201
    [token] = client.tokens()
    client.revoke_token(token.id)
    assert http.get("/runs").status_code == 401
    assert next(client.tokens()).revoked_at is not None


def test_only_a_tokens_hash_is_kept(project):
    secret = project.token("read")
    assert secret not in project.http.get("/tokens").text
    engine = create_engine(project.service.env["STRIDEWATCH_DATABASE_URL"])
    with engine.connect() as connection:
        stored = " ".join(connection.scalars(text("SELECT CAST(tokens AS text) FROM tokens")))
    engine.dispose()
    assert "a read token" in stored
    assert secret not in stored
    assert secret.encode().hex() not in stored


def test_a_wrong_token_is_refused_even_where_none_is_needed(service):
    public = Project(service, public=True)
    assert public.http_with(None).get("/runs").status_code == 200
    response = public.http_with("sw_wrong").get("/runs")
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


def test_a_private_project_looks_like_none_to_outsiders(service, project):
    outsider = Project(service).token("admin")
    for headers in ({}, {"Authorization": f"Bearer {outsider}"}):
        hidden, absent = (
            httpx.get(f"{service.url}/api/v1/projects/{name}", headers=headers).text.replace(name, "NAME")
            for name in (project.name, "absent")
        )
        assert hidden == absent
        assert project.name not in httpx.get(f"{service.url}/api/v1/projects?limit=1000", headers=headers).text


def test_the_log_has_a_line_for_each_request_and_no_token(talkative):
    project = Project(talkative)
    secret = project.token("write")
    http = project.http_with(secret)
    for stray in (secret, ADMIN_TOKEN, "a-password-by-mistake"):
        http.get(f"/runs/{stray}", params={"token": stray}, headers={"Cookie": f"token={stray}", "Referer": stray})
        http.get(f"{talkative.url}/{stray}")
        http.post("/runs", content=stray)
        project.http_with(f"{stray}!").get("/runs")
    request_id = http.post("/runs", json=run()).headers["x-request-id"]
    eventually(lambda: request_id in talkative.log.read_text())
    logged = talkative.log.read_text()
    for stray in (secret, ADMIN_TOKEN, "a-password-by-mistake", "[secret]"):
        assert stray not in logged
    lines = [json.loads(line) for line in logged.splitlines() if not line.startswith("Stridewatch is at")]
    [line] = [line for line in lines if line.get("request_id") == request_id]
    assert (line["method"], line["route"], line["status"]) == ("POST", "/api/v1/projects/{project}/runs", 201)
    assert line["token_id"] == next(project.client.tokens()).id


def test_a_secret_that_an_error_quotes_is_taken_out_of_the_log():
    error = ValueError(f'sw_{"x" * 43} and chosen "by" hand')
    record = logging.LogRecord("a", logging.ERROR, "", 0, "%s", (error,), (ValueError, error, None))
    line = json.loads(JsonLines(['chosen "by" hand']).format(record))
    assert line["message"] == "[secret] and [secret]"
    assert line["exception"] == "ValueError: [secret] and [secret]"


def test_metrics_count_the_work_and_name_no_project(talkative):
    def read():
        page = httpx.get(f"{talkative.url}/metrics").text
        samples = [sample for family in text_string_to_metric_families(page) for sample in family.samples]
        return page, {(sample.name, *sample.labels.values()): sample.value for sample in samples}

    _, before = read()
    project, posted = Project(talkative), run(suite="a-private-suite")
    project.post(posted)
    page, after = read()
    stored = ("stridewatch_results_stored_total",)
    assert after[stored] == before[stored] + 1
    assert after["stridewatch_requests_total", "POST", "/api/v1/projects/{project}/runs", "201"] >= 1
    assert after["stridewatch_job_seconds_count", "judge"] >= 1
    assert after["stridewatch_database_up",] == 1
    for private in (project.name, posted["id"], "a-private-suite"):
        assert private not in page


def test_one_wrong_token_sent_again_and_again_shuts_out_no_other(talkative):
    project = Project(talkative)
    stale, fresh = project.http_with("sw_revoked"), project.http_with(project.token("read"))
    assert any(stale.get("/runs").status_code == 429 for _ in range(2 * FAILURES_A_MINUTE + 2))
    assert fresh.get("/runs").status_code == 200


def test_guessing_is_stopped_without_locking_out_a_token_in_use(talkative):
    project = Project(talkative)
    # Twice the limit, in case the minute turns meanwhile.
    guesses = (
        project.http.get("/runs", headers={"Authorization": f"Bearer {n}"}) for n in range(2 * FAILURES_A_MINUTE + 2)
    )
    refusal = next(response for response in guesses if response.status_code != 401)
    assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "60")
    assert project.http.get("/runs").status_code == 200
