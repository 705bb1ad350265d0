"""Set results of one run against each other."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from stridewatch.analysis.comparison import compare_points
from stridewatch.analysis.evidence import Evidence
from stridewatch.analysis.explain import explain
from stridewatch.analysis.priors import machine_of
from stridewatch.analysis.wording import times
from stridewatch.schema.run import Result
from stridewatch.schema.verdict import Finding, Kind
from stridewatch.units import TIME


def measure_of(evidence: Evidence, position: int) -> tuple[str, str, float]:
    """What two results must share to be compared: timer, unit and direction."""
    timer = evidence.run.results[position].timer or evidence.run.timer
    return timer, evidence.units[position], evidence.sign[position]


def find_gaps(
    evidence: Evidence, kind: Kind, rivals: Mapping[int, int], threshold: float, name: Callable[[Result, Result], str]
) -> Iterator[Finding]:
    """The results that cost `threshold` times their rival's, and beyond noise. `name` names a result's rival."""
    own, other = np.fromiter(rivals, np.intp), np.fromiter(rivals.values(), np.intp)
    points, results = evidence.points, evidence.run.results
    effects = compare_points(points[other], points[own], evidence.sign[own] < 0, machine=machine_of(evidence.run))
    for index in np.flatnonzero(effects.low > 1).tolist():
        position, rival, ratio = int(own[index]), int(other[index]), float(effects.ratio[index])
        result, against = results[position], results[rival]
        if ratio < evidence.threshold(kind, result.case, threshold):
            continue
        values = f"({evidence.value(position)} against {evidence.value(rival)})"
        size = (
            f"takes {times(ratio)} as long as" if evidence.units[position] == TIME else f"is {times(ratio)} worse than"
        )
        predicate, known = f"{size} {name(result, against)} {values}", bool(evidence.no_slower[position])
        finding = evidence.finding(kind, position, predicate, *explain(result, against), known=known)
        finding.ratio, finding.against = ratio, against.case
        finding.interval = float(effects.low[index]), float(effects.high[index])
        yield finding
