"""A case that is worse than its own history, or better."""

import math
from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.gate.assessing import Assessment
from stridewatch.analysis.measurements.arrays import Mask
from stridewatch.analysis.measurements.comparison import cost_ratio
from stridewatch.schema.verdict import Alone, Finding, Kind
from stridewatch.units import TIME

_WIDEST_MARGIN = 50.0
_APART = 1.1  # a result's level over its median, from which the median hides a slowdown


def find(evidence: Evidence) -> Iterator[Finding]:
    if assessment := evidence.assessment:
        yield from _changed(evidence, assessment, assessment.named, "regression")
        yield from _changed(evidence, assessment, assessment.faster, "improvement")


def doubt(evidence: Evidence) -> Iterator[Finding]:
    if assessment := evidence.assessment:
        yield from _changed(evidence, assessment, assessment.suspect & ~assessment.named, "regression", doubtful=True)


def tolerated_doubt(device_kind: str, timer: str) -> float:
    """The ratio from which a doubt is no pass. A GPU's own clock is far steadier than the host's."""
    return 1.25 if device_kind == "cuda" and not any(word in timer.lower() for word in ("cpu", "wall", "host")) else 2.0


def _changed(
    evidence: Evidence, assessment: Assessment, chosen: Mask, kind: Kind, doubtful: bool = False
) -> Iterator[Finding]:
    values, levels = assessment.judged["value"], assessment.judged["level"]
    plain = cost_ratio(assessment.before, values, evidence.judged_sign < 0)
    ratios = np.where(assessment.logarithmic & ~np.isnan(plain), np.exp(np.clip(assessment.change, -69, 69)), plain)
    before = np.nan_to_num(assessment.before)
    since = {"baseline_sha": evidence.baseline_sha, "software": evidence.software_changes, "doubtful": doubtful}
    for position in np.flatnonzero(chosen).tolist():
        ratio, pair = float(ratios[position]), (float(values[position]), float(before[position]))
        finding = evidence.finding(kind, position, values=pair, unit=evidence.units[position], **since)
        finding.fails = kind == "regression" and not doubtful
        if finding.fails and (weight := float(assessment.weight[position])) < 1:
            milder: Alone = "warns" if assessment.suspect[position] else "passes"
            finding.weight, finding.alone = weight, "blocks" if assessment.slower[position] else milder
        finding.tolerated = tolerated_doubt(evidence.run.device.kind, evidence.measures[position][0])
        hidden = min(ratio * pair[1], float(levels[position])) > _APART * pair[0]
        if kind == "regression" and finding.unit == TIME and hidden:
            finding.cause, finding.levels = "slow_calls", (float(levels[position]), float(levels[position]) / ratio)
        if not math.isnan(ratio):
            reach = math.exp(min(assessment.margin[position], _WIDEST_MARGIN))
            finding.ratio, finding.interval = ratio, (ratio / reach, ratio * reach)
        yield finding
