"""A fault, a compile error or a time-out."""

from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.measurements.points import has_status
from stridewatch.schema.verdict import Finding
from stridewatch.wording import quote


def find(evidence: Evidence) -> Iterator[Finding]:
    known = has_status(evidence.earlier, "crashed")
    for position in np.flatnonzero(has_status(evidence.points, "crashed")).tolist():
        result = evidence.run.results[position]
        verb, detail = "timed out" if result.cause == "timeout" else "crashed", quote(result.message)
        predicate = f"{verb}: {detail}" if detail else verb
        yield evidence.finding("crashed", position, predicate, known=bool(known[position]))
