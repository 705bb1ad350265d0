"""A result that is `incorrect` or `crashed`."""

from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.measurements.points import JUDGED, has_status
from stridewatch.schema.verdict import Finding


def find(evidence: Evidence) -> Iterator[Finding]:
    tried_before = has_status(evidence.earlier, *JUDGED)
    for kind in ("incorrect", "crashed"):
        for position in np.flatnonzero(has_status(evidence.points, kind)).tolist():
            finding = evidence.as_reported(kind, position)
            finding.known = _is_no_worse(finding, evidence.had(kind, position))
            # A peer that has never run here, as torch.compile with no compiler, says nothing of the commit.
            finding.fails = kind == "incorrect" or bool(tried_before[position]) or not evidence.is_peer(finding.case)
            yield finding


def _is_no_worse(now: Finding, before: Finding | None) -> bool:
    if before is None:
        return False
    if now.kind == "crashed" and now.cause and before.cause and now.cause != before.cause:
        return False
    return faults_of(now) <= faults_of(before)


def faults_of(finding: Finding) -> set[str]:
    """A wrong result that names no fault is taken to have the usual one."""
    return set(finding.faults or (["wrong_output"] if finding.kind == "incorrect" else []))
