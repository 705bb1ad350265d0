import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from stridewatch.reports.json_report import to_json
from stridewatch.reports.junit import to_junit
from stridewatch.reports.markdown import to_markdown
from stridewatch.reports.markup import code_block, escape
from stridewatch.reports.plain import one_line
from stridewatch.reports.terminal import to_text
from stridewatch.schema.verdict import Finding, Verdict
from tests.builders import result
from tests.core.ci.runs import fast, judged, outcome_of, slow

NAMES = [
    "<img src=x onerror=alert(1)></details><!--",
    "a|b \\| `c` ``` *d* [e](https://e.example) ![f](g) ~~h~~ &amp;",
    "@octocat @acme/team #12 GH-3 www.e.example :tada: $x$",
    "=cmd|' /C \"calc\"'!A0",
    "a\n# heading\r\x1b[31m\u202e ]]> \uffff [bold]",
]
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ACTS_ON_GITHUB = re.compile(r"@\w|#\d|GH-\d|www\.|://|:\w+:|\$")
awkward = st.lists(st.sampled_from([*"\\`*_[]()<>&~|@#$:!=+-. \n1a", "```", "www.", "://", "&lt;"])).map("".join)


def hostile(name):
    results = [each | {"reproduce": name} for each in slow(name) + slow(f"{name}2")]
    return outcome_of(judged(results, suite=name, branch=name, environment=name, warnings=[name]))


def inline(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


@settings(max_examples=300)
@given(awkward.filter(str.strip), st.sampled_from(["{}", "- {}", "### x: {}", "| x |\n| - |\n| {} |"]))
def test_escaped_text_reads_as_it_was_written(text, frame):
    parts = inline(frame.format(escape(text)))
    assert {part.type for part in parts} <= {"text", "code_inline"}
    assert "".join(part.content for part in parts).endswith(one_line(text).strip())
    assert not any(ACTS_ON_GITHUB.search(part.content) for part in parts if part.type == "text")


@given(awkward)
def test_a_command_cannot_leave_its_block(text):
    [block] = PARSER.parse(code_block(text))
    assert (block.type, block.content) == ("fence", f"{one_line(text)}\n")


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_markdown(name):
    outcome = hostile(name)
    markdown, harmless = to_markdown(outcome), to_markdown(hostile("plain"))
    assert [token.type for token in PARSER.parse(markdown)] == [token.type for token in PARSER.parse(harmless)]
    parts = inline(markdown)
    assert {part.attrs["href"] for part in parts if part.type == "link_open"} == {outcome.runs[0].url}
    assert not [part for part in parts if part.type in ("html_inline", "image", "em_open", "s_open")]
    assert not any(ACTS_ON_GITHUB.search(part.content) for part in parts if part.type == "text")
    assert f"{one_line(name)} [triton]" in "".join(part.content for part in parts)


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_xml_json_and_logs(name):
    outcome = hostile(name)
    root = ElementTree.fromstring(to_junit(outcome).encode())
    assert root.find("testsuite/testcase[failure]").get("name") == f"{one_line(name)} [triton]"
    assert name in {finding["case"]["op"] for finding in json.loads(to_json(outcome))["findings"]}
    text = to_text(outcome)
    assert text.startswith(one_line(name))
    assert not re.search("[\x1b\r\u202e]|^# heading", text, re.MULTILINE)


def test_markdown_is_cut_between_pieces_and_keeps_every_verdict():
    results = [each for op in range(15) for each in slow(f"{op}{'🐢' * 900}")]
    runs = [judged(results, suite=f"suite{number}") for number in range(8)]
    markdown = to_markdown(outcome_of(*runs), 65_536)
    assert 60_000 < len(markdown.encode()) <= 65_536
    assert all(each.url in markdown for each in runs)
    assert PARSER.render(markdown).rstrip().endswith("has every finding.</p>")


def test_markdown_names_the_head_of_a_merge_and_folds_what_fails_nothing():
    peer = judged([result(100, impl="torch"), result(900, impl="torch_compile")])
    shown, _, folded = to_markdown(outcome_of(peer, head="1" * 40)).partition("<details>")
    assert "no finding fails" in shown
    assert "Commit 11111111, measured as the merge" in shown
    assert ("9.0x" in shown, "9.0x" in folded) == (False, True)


@pytest.mark.parametrize(("strict", "failures", "skipped"), [(False, "1", "2"), (True, "2", "1")])
def test_junit_has_a_test_for_each_case_and_fails_only_what_fails(strict, failures, skipped):
    def finding(op, kind="regression", **flags):
        return Finding(kind=kind, case=result(op=op)["case"], message=f"about {op}", **flags)

    results = [result(op=op) for op in ("fine", "known", "muted", "doubt")]
    results.append({"case": result(op="skip")["case"], "status": "skipped", "message": "no room"})
    findings = [finding("gone", "missing", fails=True), finding("known", known=True), finding("muted", muted=True)]
    verdict = Verdict(status="fail", findings=findings, doubts=[finding("doubt", ratio=1.1)])
    root = ElementTree.fromstring(to_junit(outcome_of(judged(results, verdict), strict=strict)))
    assert [root.get(count) for count in ("tests", "failures", "skipped")] == ["6", failures, skipped]
    assert {test.get("name").split()[0]: [child.tag for child in test] for test in root.iter("testcase")} == {
        "fine": [],
        "known": ["system-out"],
        "muted": [],
        "doubt": ["failure" if strict else "skipped"],
        "skip": ["skipped"],
        "gone": ["failure"],
    }


def test_a_run_that_could_not_be_judged_is_not_all_green():
    outcome = outcome_of(judged(fast(), Verdict(status="inconclusive", notes=["Could not judge."])))
    assert ElementTree.fromstring(to_junit(outcome)).find(".//error").get("message") == "Could not judge."


def test_the_json_reads_as_a_verdict_with_what_fails_first():
    peer = judged([result(100, impl="torch"), result(900, impl="torch_compile"), result(800)])
    verdict = Verdict.model_validate_json(to_json(outcome_of(peer, judged(slow("mul")), judged(fast()))))
    assert (verdict.status, [finding.fails for finding in verdict.findings]) == ("fail", [True, True, False])
