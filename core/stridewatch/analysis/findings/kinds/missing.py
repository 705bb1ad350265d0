"""A case that the baseline ran and this run does not. It fails if it is gone, and is a doubt if it was passed by."""

from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.measurements.points import has_status
from stridewatch.schema.run import DECLINED
from stridewatch.schema.verdict import Finding


def find(evidence: Evidence) -> Iterator[Finding]:
    if evidence.baseline is None:
        return
    sha = evidence.baseline_sha
    for case in evidence.baseline.absent:
        yield Finding(kind="missing", case=case, baseline_sha=sha, fails=not evidence.is_peer(case))
    for position in _not_measured(evidence):
        result = evidence.run.results[position]
        if result.cause in DECLINED:
            yield evidence.as_reported("missing", position, baseline_sha=sha, fails=not evidence.is_peer(result.case))


def doubt(evidence: Evidence) -> Iterator[Finding]:
    for position in _not_measured(evidence):
        result = evidence.run.results[position]
        newly_fragile = (result.status, result.cause) == ("checked", "fragile") and not evidence.had(
            "fragile", position
        )
        if result.cause not in DECLINED and not newly_fragile:
            yield evidence.as_reported("missing", position, baseline_sha=evidence.baseline_sha, doubtful=True)


def _not_measured(evidence: Evidence) -> list[int]:
    now, last = evidence.points, evidence.last_reached
    skipped = has_status(now, "skipped") & has_status(last, "ok", "checked")
    positions: list[int] = np.flatnonzero(skipped | has_status(now, "checked") & has_status(last, "ok")).tolist()
    return positions
