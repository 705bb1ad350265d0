"""Set results of one run against each other."""

from collections.abc import Iterator, Mapping

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.explain import profile_of
from stridewatch.analysis.measurements.arrays import Floats, Ints, Mask
from stridewatch.analysis.measurements.comparison import compare_points, cost_ratio
from stridewatch.analysis.measurements.points import has_status
from stridewatch.analysis.measurements.priors import machine_of
from stridewatch.schema.verdict import Finding, Kind

_CLEARLY_WIDER = np.log(1.25)
_MARGINS = 2.6  # 3.6 standard deviations, of a ratio of ratios


def find_gaps(evidence: Evidence, kind: Kind, rivals: Mapping[int, int], threshold: float) -> Iterator[Finding]:
    """The results that cost `threshold` times their rival's, and beyond noise."""
    own, other = np.fromiter(rivals, np.intp), np.fromiter(rivals.values(), np.intp)
    points, results, values = evidence.points, evidence.run.results, evidence.points["value"].tolist()
    effects = compare_points(points[other], points[own], evidence.sign[own] < 0, machine=machine_of(evidence.run))
    known = _not_this_change(evidence, own, other, effects.ratio)
    lowest = min([threshold, *(rule.threshold for rule in evidence.rules if rule.threshold)])
    wide = (effects.low > 1) & (effects.ratio >= lowest)
    columns = (column[wide].tolist() for column in (own, other, effects.ratio, effects.low, effects.high, known))
    for position, rival, ratio, low, high, old in zip(*columns, strict=True):
        result, against = results[position], results[rival]
        if ratio >= evidence.threshold(kind, result.case, threshold):
            sizes = {"ratio": ratio, "interval": (low, high), "values": (values[position], values[rival])}
            facts = {"unit": evidence.units[position], "against": against.case, "profile": profile_of(result, against)}
            fails = not (evidence.is_peer(result.case) or evidence.is_astray(result.case))
            old = old or evidence.had(kind, position) is not None
            yield evidence.finding(kind, position, known=old, fails=fails, **sizes, **facts)


def _not_this_change(evidence: Evidence, own: Ints, other: Ints, ratio: Floats) -> Mask:
    """A gap is new only if its case is, or got slower. Noise near the threshold and a faster rival make none new."""
    earlier, assessment = evidence.earlier, evidence.assessment
    timed_before = has_status(earlier[own], "ok")
    if assessment is None:
        return timed_before
    growth = np.log(ratio / cost_ratio(earlier["value"][other], earlier["value"][own], evidence.sign[own] < 0))
    widened = assessment.doubtful[own] & (growth > np.maximum(_MARGINS * assessment.margin[own], _CLEARLY_WIDER))
    known: Mask = timed_before & ~assessment.slower[own] & ~widened
    return known
