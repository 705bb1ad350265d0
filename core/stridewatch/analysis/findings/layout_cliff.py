"""A layout, dim or permutation that is far slower than the best one for the same impl and bytes."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import takewhile

import numpy as np

from stridewatch.analysis.evidence import Evidence
from stridewatch.analysis.gaps import find_gaps, measure_of
from stridewatch.analysis.sectors import gap_cost
from stridewatch.cases import describe_params, is_arrangement, operand_layouts
from stridewatch.schema.run import Result
from stridewatch.schema.verdict import Finding

THRESHOLD = 2.0
_ALIKE = 0.05
_SHARING = ("expand", "broadcast", "alias", "overlap", "same")


def find(evidence: Evidence) -> Iterator[Finding]:
    results = evidence.run.results
    families: defaultdict[Hashable, list[int]] = defaultdict(list)
    for position in np.flatnonzero(evidence.rankable).tolist():
        families[_family(evidence, position)].append(position)
    costs = (evidence.points["value"] * evidence.sign).tolist()
    rivals = {}
    for members in families.values():
        if len(members) > 1 and (best := _best(members, costs, results)) is not None:
            rivals.update({position: best for position in members if position != best})
    for finding in find_gaps(evidence, "layout_cliff", rivals, THRESHOLD, _name):
        forced = gap_cost(results[finding.position or 0])
        if (finding.ratio or 0) >= forced * evidence.threshold("layout_cliff", finding.case, THRESHOLD):
            yield finding


def _best(members: list[int], costs: list[float], results: list[Result]) -> int | None:
    """The fastest, or the plainest layout that is about as fast: of many alike, the very fastest was just lucky."""
    fair = (member for member in sorted(members, key=costs.__getitem__) if not _shares_memory(results[member]))
    if (fastest := next(fair, None)) is None:
        return None
    limit = costs[fastest] + _ALIKE * abs(costs[fastest])
    alike = [fastest, *takewhile(lambda member: costs[member] <= limit, fair)]
    return next((member for member in alike if not operand_layouts(results[member].case)), fastest)


def _family(evidence: Evidence, position: int) -> Hashable:
    result = evidence.run.results[position]
    fixed = tuple([pair for pair in evidence.params[position] if not is_arrangement(pair[0])])
    # Host or peer memory is slower by its nature, whatever the kernel does.
    elsewhere = tuple([(each.name, each.placement) for each in result.operands if each.placement != "device"])
    return result.case.op, result.case.impl, fixed, result.bytes, elsewhere, measure_of(evidence, position)


def _shares_memory(result: Result) -> bool:
    """Expanded and aliased operands read less than their size, so they are no fair mark for other layouts."""
    return any(word in layout for layout in operand_layouts(result.case).values() for word in _SHARING)


def _name(result: Result, best: Result) -> str:
    differing = {name: value for name, value in best.case.params.items() if result.case.params.get(name) != value}
    return f"its best layout, {describe_params(differing)}" if differing else "its default layout"
