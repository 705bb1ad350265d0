"""A finding is stored as facts, and worded when it is read."""

import json

from stridewatch.analysis.findings.judge import judge
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import Finding, Verdict
from tests.builders import result, run


def test_a_verdict_is_stored_without_sentences_and_reads_the_same():
    slow = result(900) | {"host_syncs": 2, "launches": [{"name": "kernel", "time_us": 900}]}
    verdict = judge(Run.model_validate(run([result(100, impl="torch"), slow])))
    stored = verdict.facts_json()
    assert "message" not in json.loads(stored)["findings"][0]
    assert Verdict.model_validate_json(stored).model_dump() == verdict.model_dump()
    assert "two host syncs" in verdict.model_dump()["findings"][0]["message"]


def test_a_sentence_follows_its_facts():
    finding = Finding(kind="regression", case=result()["case"], ratio=1.5, values=(150, 100), unit="us", doubtful=True)
    assert finding.message.endswith("may be 50% slower than the baseline (150 us against 100 us).")
    finding.doubtful = False
    assert " is 50% slower" in finding.message


def test_words_that_came_without_facts_are_kept():
    old = {"status": "fail", "findings": [{"kind": "regression", "case": result()["case"], "message": "As it was."}]}
    assert Verdict.model_validate_json(Verdict.model_validate(old).facts_json()).findings[0].message == "As it was."
