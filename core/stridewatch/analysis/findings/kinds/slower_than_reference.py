"""An impl that is far slower than the reference, in the same run."""

from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.gaps import find_gaps
from stridewatch.schema.verdict import Finding

THRESHOLD = 1.5


def find(evidence: Evidence) -> Iterator[Finding]:
    results, reference = evidence.run.results, evidence.run.reference
    memberships, measures = evidence.memberships, evidence.measures
    references, others = {}, {}
    for position in np.flatnonzero(evidence.rankable).tolist():
        task = memberships[position].task, measures[position]
        if results[position].case.impl == reference:
            references[task] = position
        else:
            others[position] = task
    rivals = {position: references[task] for position, task in others.items() if task in references}
    return find_gaps(evidence, "slower_than_reference", rivals, THRESHOLD)
