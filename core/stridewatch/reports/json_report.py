"""A check's outcome as JSON. It reads as one verdict, as `compare` prints it, with the runs behind it added."""

from uuid import UUID

from stridewatch.reports.outcome import JudgedRun, Outcome
from stridewatch.schema.base import Reply
from stridewatch.schema.listing import RunInfo
from stridewatch.schema.verdict import BaselineRef, Finding, VerdictStatus


class RunFinding(Finding):
    run_id: UUID


class CheckedRun(RunInfo):
    url: str
    baseline: BaselineRef | None
    notes: list[str]
    confirming: bool


class CheckReport(Reply):
    status: VerdictStatus
    commit: str
    findings: list[RunFinding]
    doubts: list[RunFinding]
    notes: list[str]
    confirming: bool
    runs: list[CheckedRun]


def to_json(outcome: Outcome) -> str:
    findings = [_of(each, f) for each in outcome.runs for f in each.verdict.findings]
    report = CheckReport(
        status=outcome.status,
        commit=outcome.sha,
        findings=sorted(findings, key=lambda finding: not finding.fails),
        doubts=[_of(each, d) for each in outcome.runs for d in each.verdict.doubts],
        notes=outcome.notes,
        confirming=outcome.confirming,
        runs=[_checked(each) for each in outcome.runs],
    )
    return report.model_dump_json() + "\n"


def _of(each: JudgedRun, finding: Finding) -> RunFinding:
    return RunFinding(**dict(finding), message=finding.message, run_id=each.info.id)


def _checked(each: JudgedRun) -> CheckedRun:
    of_verdict = {name: getattr(each.verdict, name) for name in ("status", "baseline", "notes", "confirming")}
    return CheckedRun.model_validate(dict(each.info) | of_verdict | {"url": each.url})
