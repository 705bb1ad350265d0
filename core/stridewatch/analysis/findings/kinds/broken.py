"""A result that is `incorrect` or `crashed`."""

from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.measurements.points import has_status
from stridewatch.schema.verdict import Finding


def find(evidence: Evidence) -> Iterator[Finding]:
    for kind in ("incorrect", "crashed"):
        known = has_status(evidence.earlier, kind)
        for position in np.flatnonzero(has_status(evidence.points, kind)).tolist():
            yield evidence.as_reported(kind, position, known=bool(known[position]))
