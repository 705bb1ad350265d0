"""A layout, dim or permutation that is far slower than the best one for the same impl and bytes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.families import Membership
from stridewatch.analysis.findings.gaps import find_gaps
from stridewatch.analysis.findings.sectors import gap_cost
from stridewatch.schema.verdict import Finding

THRESHOLD = 2.0
_ALIKE = 0.05


def find(evidence: Evidence) -> Iterator[Finding]:
    costs, rivals = (evidence.points["value"] * evidence.sign).tolist(), {}
    for members in _families(evidence):
        if len(members) > 1 and (best := _best(members, costs, evidence.memberships)) is not None:
            rivals.update({position: best for position in members if position != best})
    for finding in find_gaps(evidence, "layout_cliff", rivals, THRESHOLD):
        forced = gap_cost(evidence.run.results[finding.position or 0])
        if (finding.ratio or 0) >= forced * evidence.threshold("layout_cliff", finding.case, THRESHOLD):
            yield finding


def _families(evidence: Evidence) -> Iterable[list[int]]:
    results, memberships, measures = evidence.run.results, evidence.memberships, evidence.measures
    families: defaultdict[Hashable, list[int]] = defaultdict(list)
    for position in np.flatnonzero(evidence.rankable).tolist():
        result = results[position]
        # Host or peer memory is slower by its nature, whatever the kernel does.
        elsewhere = [(each.name, each.placement) for each in result.operands if each.placement != "device"]
        families[memberships[position].family, result.bytes, measures[position], *elsewhere].append(position)
    return families.values()


def _best(members: list[int], costs: list[float], memberships: list[Membership]) -> int | None:
    """The fastest, or the plainest layout that is about as fast: of many alike, the very fastest was just lucky."""
    fair = [member for member in sorted(members, key=costs.__getitem__) if not memberships[member].shares_memory]
    if not fair:
        return None
    limit = costs[fair[0]] + _ALIKE * abs(costs[fair[0]])
    return next((member for member in fair if costs[member] <= limit and memberships[member].contiguous), fair[0])
