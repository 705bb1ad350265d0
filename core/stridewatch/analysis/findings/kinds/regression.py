"""A case that is worse than its own history."""

import math
from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.explain import explain
from stridewatch.analysis.gate.assessing import Assessment
from stridewatch.analysis.measurements.arrays import Mask
from stridewatch.analysis.measurements.comparison import cost_ratio
from stridewatch.schema.verdict import Finding, Kind
from stridewatch.units import TIME, format_value
from stridewatch.wording import amount

_WORTH_EXPLAINING = 1.2
_WIDEST_MARGIN = 50.0


def find(evidence: Evidence) -> Iterator[Finding]:
    if assessment := evidence.assessment:
        yield from describe_changed(evidence, assessment, assessment.slower, "regression", "is")


def doubt(evidence: Evidence) -> Iterator[Finding]:
    if assessment := evidence.assessment:
        yield from describe_changed(evidence, assessment, assessment.doubtful, "regression", "may be")


def describe_changed(
    evidence: Evidence, assessment: Assessment, chosen: Mask, kind: Kind, verb: str
) -> Iterator[Finding]:
    values = evidence.points["value"]
    plain = cost_ratio(assessment.before, values, evidence.sign < 0)
    ratios = np.where(assessment.logarithmic & ~np.isnan(plain), np.exp(np.clip(assessment.change, -69, 69)), plain)
    software = evidence.software_changes and f"it came with {evidence.software_changes}"
    for position in np.flatnonzero(chosen).tolist():
        ratio, unit = float(ratios[position]), evidence.units[position]
        timed = unit == TIME or unit.endswith("/s")
        size = ("worse" if kind == "regression" else "better") if math.isnan(ratio) else amount(ratio, timed)
        before = format_value(float(assessment.before[position]), unit)
        predicate = f"{verb} {size} than {evidence.baseline_name} ({evidence.value(position)} against {before})"
        reasons = explain(evidence.run.results[position]) if ratio > _WORTH_EXPLAINING else []
        finding = evidence.finding(kind, position, predicate, *reasons, software)
        if not math.isnan(ratio):
            reach = math.exp(min(assessment.margin[position], _WIDEST_MARGIN))
            finding.ratio, finding.interval = ratio, (ratio / reach, ratio * reach)
        yield finding
