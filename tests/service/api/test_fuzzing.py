"""Schemathesis, against the service's own OpenAPI document."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.service.furnishing import furnish, service_with_receiver
from tests.service_fixtures import ADMIN_TOKEN, Project

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 6))  # for each operation, of valid requests and of invalid ones


@pytest.fixture(scope="module")
def running(session_folder, new_database):
    with service_with_receiver(session_folder, env={"STRIDEWATCH_DATABASE_URL": new_database()}) as both:
        yield both


def aim(case, ids, receiver, known_ids):
    """Point a request at things that exist, keep it from waiting, and keep webhooks to the test's own receiver."""
    for name in case.path_parameters or {}:
        if known_ids or name == "project":
            case.path_parameters[name] = ids[name]
    for part in (case.query, case.body):
        if isinstance(part, dict) and "wait" in part:
            part["wait"] = 0
    if isinstance(case.body, dict) and "url" in case.body:
        case.body["url"] = receiver


@pytest.mark.parametrize("mode", list(GenerationMode), ids=lambda mode: mode.value)
def test_no_request_gets_a_5xx_or_an_answer_that_the_document_does_not_describe(running, mode):
    service, receiver = running
    ids = furnish(Project(service), receiver)
    schema = schemathesis.openapi.from_url(f"{service.url}/openapi.json")
    operations, statuses = [found.ok() for found in schema.get_all_operations()], set()
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        if mode is GenerationMode.NEGATIVE and not (operation.query or operation.body):
            continue

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode), st.sampled_from([True, True, False]))
        def probe(case, known_ids):
            aim(case, ids, receiver, known_ids)
            checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
            statuses.add(
                case.call_and_validate(headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}, checks=checks).status_code
            )

        probe()
    assert {200, 422} <= statuses
    assert "Traceback" not in service.log.read_text(), service.log.read_text()[-4000:]
