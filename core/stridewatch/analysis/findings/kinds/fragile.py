"""Right on the suite's own inputs, but unlike the reference on what the sweep invents."""

from collections.abc import Iterator

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.schema.verdict import Finding


def find(evidence: Evidence) -> Iterator[Finding]:
    for position, result in enumerate(evidence.run.results):
        if result.cause == "fragile" and result.status in ("ok", "checked"):
            known = evidence.had("fragile", position) is not None
            yield evidence.as_reported("fragile", position, known=known, fails=bool(evidence.was_right[position]))
