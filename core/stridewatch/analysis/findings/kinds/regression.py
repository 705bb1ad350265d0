"""A case that is worse than its own history, or better."""

import math
from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.explain import profile_of
from stridewatch.analysis.gate.assessing import Assessment
from stridewatch.analysis.measurements.arrays import Mask
from stridewatch.analysis.measurements.comparison import cost_ratio
from stridewatch.schema.verdict import Finding, Kind

_WORTH_EXPLAINING = 1.2
_WIDEST_MARGIN = 50.0


def find(evidence: Evidence) -> Iterator[Finding]:
    if assessment := evidence.assessment:
        yield from _changed(evidence, assessment, assessment.slower, "regression")
        yield from _changed(evidence, assessment, assessment.faster, "improvement")


def doubt(evidence: Evidence) -> Iterator[Finding]:
    if assessment := evidence.assessment:
        yield from _changed(evidence, assessment, assessment.doubtful, "regression", doubtful=True)


def _changed(
    evidence: Evidence, assessment: Assessment, chosen: Mask, kind: Kind, doubtful: bool = False
) -> Iterator[Finding]:
    values = evidence.points["value"]
    plain = cost_ratio(assessment.before, values, evidence.sign < 0)
    ratios = np.where(assessment.logarithmic & ~np.isnan(plain), np.exp(np.clip(assessment.change, -69, 69)), plain)
    before = np.nan_to_num(assessment.before)
    since = {"baseline_sha": evidence.baseline_sha, "software": evidence.software_changes, "doubtful": doubtful}
    for position in np.flatnonzero(chosen).tolist():
        ratio, pair = float(ratios[position]), (float(values[position]), float(before[position]))
        profile = profile_of(evidence.run.results[position]) if ratio > _WORTH_EXPLAINING else None
        finding = evidence.finding(kind, position, values=pair, unit=evidence.units[position], profile=profile, **since)
        if not math.isnan(ratio):
            reach = math.exp(min(assessment.margin[position], _WIDEST_MARGIN))
            finding.ratio, finding.interval = ratio, (ratio / reach, ratio * reach)
        yield finding
