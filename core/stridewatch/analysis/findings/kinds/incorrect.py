"""A wrong answer, a changed input or a write out of bounds."""

from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.measurements.points import has_status
from stridewatch.schema.verdict import Finding
from stridewatch.wording import quote


def find(evidence: Evidence) -> Iterator[Finding]:
    known = has_status(evidence.earlier, "incorrect")
    for position in np.flatnonzero(has_status(evidence.points, "incorrect")).tolist():
        detail = quote(evidence.run.results[position].message)
        predicate = f"is wrong: {detail}" if detail else "is wrong"
        yield evidence.finding("incorrect", position, predicate, known=bool(known[position]))
