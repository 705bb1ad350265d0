"""An impl that is far slower than the reference, in the same run."""

from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.gaps import find_gaps
from stridewatch.schema.verdict import Finding

THRESHOLD = 1.5


def find(evidence: Evidence) -> Iterator[Finding]:
    results, memberships, measures = evidence.run.results, evidence.memberships, evidence.measures
    tasks = {at: (memberships[at].task, measures[at]) for at in np.flatnonzero(evidence.rankable).tolist()}
    costs = (evidence.points["value"] * evidence.sign).tolist()
    references = [at for at in tasks if results[at].case.impl in evidence.references]
    fastest = {tasks[at]: at for at in sorted(references, key=costs.__getitem__, reverse=True)}
    rivals = {at: fastest[task] for at, task in tasks.items() if fastest.get(task, at) != at}
    return find_gaps(evidence, "slower_than_reference", rivals, THRESHOLD)
