"""A case that is better than its own history."""

from collections.abc import Iterator

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.kinds.regression import describe_changed
from stridewatch.schema.verdict import Finding


def find(evidence: Evidence) -> Iterator[Finding]:
    if assessment := evidence.assessment:
        yield from describe_changed(evidence, assessment, assessment.faster, "improvement", "is")
