"""An impl that is far slower than the reference, in the same run."""

from collections.abc import Hashable, Iterator

import numpy as np

from stridewatch.analysis.evidence import Evidence
from stridewatch.analysis.gaps import find_gaps, measure_of
from stridewatch.schema.verdict import Finding

THRESHOLD = 1.5


def find(evidence: Evidence) -> Iterator[Finding]:
    results, reference = evidence.run.results, evidence.run.reference
    positions = np.flatnonzero(evidence.rankable).tolist()

    def task(position: int) -> Hashable:
        return results[position].case.op, evidence.params[position], measure_of(evidence, position)

    references = {task(position): position for position in positions if results[position].case.impl == reference}
    others = [position for position in positions if results[position].case.impl != reference] if references else []
    rivals = {position: rival for position in others if (rival := references.get(task(position))) is not None}
    return find_gaps(evidence, "slower_than_reference", rivals, THRESHOLD, lambda _, rival: rival.case.impl)
