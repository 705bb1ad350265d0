"""A case that the baseline ran and this run does not, within the filters that it ran."""

from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.measurements.points import has_status
from stridewatch.patterns import selects
from stridewatch.schema.verdict import Finding

_DECLINED = ("refused", "unsupported")


def find(evidence: Evidence) -> Iterator[Finding]:
    if evidence.baseline is None:
        return
    run, sha = evidence.run, evidence.baseline_sha
    if evidence.baseline.absent:
        present = {result.case.id for result in run.results}
        for case in {case.id: case for case in evidence.baseline.absent}.values():
            if case.id not in present and selects(run.filters, case):
                yield Finding(kind="missing", case=case, baseline_sha=sha)
    if not evidence.baseline.history.runs:
        return
    worked = has_status(evidence.baseline.history.points[-1], "ok", "checked")
    for position in np.flatnonzero(worked & has_status(evidence.points, "skipped")).tolist():
        if run.results[position].cause in _DECLINED:
            yield evidence.as_reported("missing", position, baseline_sha=sha)


def doubt(evidence: Evidence) -> Iterator[Finding]:
    """A run that shares nothing with its baseline was not judged against it, and must not pass as if it had been."""
    if evidence.baseline is None:
        return
    now, earlier = evidence.points, evidence.earlier
    ran = has_status(earlier, "ok", "checked", "incorrect", "crashed") & ~has_status(now, "skipped")
    if not (ran & ~(has_status(earlier, "ok") & has_status(now, "checked"))).any():
        case = evidence.run.results[0].case
        yield Finding(kind="missing", case=case, cause="unmatched", baseline_sha=evidence.baseline_sha)
