"""A case that the baseline ran and this run does not, within the filters that it ran."""

from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.measurements.points import has_status
from stridewatch.cases import describe_case
from stridewatch.patterns import selects
from stridewatch.schema.verdict import Finding
from stridewatch.wording import quote, sentence

_DECLINED = {"refused": "is now refused", "unsupported": "is now declared unsupported"}


def find(evidence: Evidence) -> Iterator[Finding]:
    if evidence.baseline is None:
        return
    run, ran = evidence.run, f"ran in {evidence.baseline_name}"
    if evidence.baseline.absent:
        present = {result.case.id for result in run.results}
        for case in {case.id: case for case in evidence.baseline.absent}.values():
            if case.id not in present and selects(run.filters, case):
                message = sentence(f"{describe_case(case)} {ran} and is missing from this run")
                yield Finding(kind="missing", case=case, message=message)
    if not evidence.baseline.history.runs:
        return
    worked = has_status(evidence.baseline.history.points[-1], "ok", "checked")
    for position in np.flatnonzero(worked & has_status(evidence.points, "skipped")).tolist():
        result = run.results[position]
        if how := _DECLINED.get(result.cause or ""):
            detail = quote(result.message)
            yield evidence.finding("missing", position, f"{ran} and {how}" + (f": {detail}" if detail else ""))


def doubt(evidence: Evidence) -> Iterator[Finding]:
    """A run that shares nothing with its baseline was not judged against it, and must not pass as if it had been."""
    if evidence.baseline is None:
        return
    now, earlier = evidence.points, evidence.earlier
    ran = has_status(earlier, "ok", "checked", "incorrect", "crashed") & ~has_status(now, "skipped")
    if not (ran & ~(has_status(earlier, "ok") & has_status(now, "checked"))).any():
        message = f"No result of this run matches one of {evidence.baseline_name}, so nothing was compared."
        yield Finding(kind="missing", case=evidence.run.results[0].case, message=message)
