"""A check's outcome as JUnit XML: a test suite for each run, and a test for each case."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from stridewatch.cases import describe_case
from stridewatch.reports.outcome import JudgedRun, Outcome
from stridewatch.reports.plain import one_line
from stridewatch.schema.verdict import Finding


def to_junit(outcome: Outcome, strict: bool = False) -> str:
    """A case in doubt is skipped, or a failure if `strict`, so that the report agrees with the exit code."""
    root = Element("testsuites", name="stridewatch")
    root.extend([_suite(each, "failure" if strict else "skipped") for each in outcome.runs])
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(each: JudgedRun, doubt_tag: str) -> Element:
    verdict, title = each.verdict, one_line(each.title)
    suite = Element("testsuite", name=title, time="0")
    SubElement(SubElement(suite, "properties"), "property", name="url", value=one_line(each.url))
    findings, doubts = _by_case(verdict.findings), _by_case(verdict.doubts)
    cases = {result.case.id: result.case for result in each.run.results}
    cases |= {finding.case.id: finding.case for finding in verdict.findings}  # a missing case has no result
    skips = {r.case.id: r.message or r.cause or "skipped" for r in each.run.results if r.status == "skipped"}
    for key, case in cases.items():
        test = SubElement(suite, "testcase", classname=title, name=one_line(describe_case(case)), time="0")
        if failing := [finding for finding in findings[key] if finding.fails]:
            _explain(test, "failure", failing, each.url)
        elif doubts[key]:
            _explain(test, doubt_tag, doubts[key], each.url)
        elif key in skips:
            SubElement(test, "skipped", message=one_line(skips[key]))
        if others := [finding for finding in findings[key] if not finding.fails]:
            lines = [("Known: " if finding.known else "") + one_line(finding.message) for finding in others]
            SubElement(test, "system-out").text = "\n".join(lines)
    if verdict.status == "inconclusive" and not any(doubts.values()):
        test = SubElement(suite, "testcase", classname=title, name="verdict", time="0")
        SubElement(test, doubt_tag, message=one_line(" ".join(verdict.notes)))
    _count(suite)
    return suite


def _by_case(findings: list[Finding]) -> defaultdict[str, list[Finding]]:
    by_case = defaultdict(list)
    for finding in findings:
        if not finding.muted:
            by_case[finding.case.id].append(finding)
    return by_case


def _explain(test: Element, tag: str, findings: list[Finding], url: str) -> None:
    first = findings[0]
    element = SubElement(test, tag, message=one_line(first.message))
    if tag == "failure":
        element.set("type", first.kind)
    lines = [*(finding.message for finding in findings), first.reproduce and f"Rerun: {first.reproduce}", url]
    element.text = "\n".join(one_line(line) for line in lines if line)


def _count(element: Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
