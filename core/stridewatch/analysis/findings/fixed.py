"""The baseline's findings that a run has mended."""

from collections.abc import Iterator, Sequence

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.schema.verdict import CHANGES, Finding

_SLOW = ("slower_than_reference", "layout_cliff")


def find_fixed(evidence: Evidence, findings: Sequence[Finding]) -> Iterator[Finding]:
    baseline, assessment = evidence.baseline, evidence.assessment
    if baseline is None or assessment is None or not baseline.findings:
        return
    still = {(finding.kind, finding.case.id, finding.metric) for finding in findings}
    gone = [
        old for old in baseline.findings if old.kind not in CHANGES and (old.kind, old.case.id, old.metric) not in still
    ]
    positions = {result.case.id: at for at, result in enumerate(evidence.run.results)} if gone else {}
    for old in gone:
        if (position := positions.get(old.case.id)) is None:
            continue
        status = evidence.run.results[position].status
        # A gap that noise or a slower rival has closed was not mended.
        right = status == "ok" or (status == "checked" and old.metric is None)
        if assessment.faster[position] if old.kind in _SLOW else right:
            yield evidence.finding(old.kind, position, metric=old.metric, fixed=True, baseline_sha=baseline.ref.sha)
