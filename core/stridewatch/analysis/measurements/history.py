"""What a run is judged against."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stridewatch.analysis.measurements.arrays import Floats
from stridewatch.analysis.measurements.points import Points
from stridewatch.schema.case import Case
from stridewatch.schema.run import Result
from stridewatch.schema.verdict import BaselineRef, Finding


@dataclass(frozen=True)
class EarlierRun:
    sha: str | None
    card: str | None
    software: Mapping[str, str] = field(default_factory=dict)
    # Gives the metrics of its results in some columns of the history. They are read only where they are wanted.
    metrics: Callable[[Sequence[int]], Sequence[Mapping[str, float]]] | None = None
    results: Callable[[Sequence[int]], Sequence[Result]] | None = None
    signs: Callable[[Sequence[int]], Floats] | None = None  # which way it said was better, as `signs_of` gives it
    reference: str | None = None


@dataclass(frozen=True)
class History:
    """Comparable runs, oldest first. A commit that was run again has a row for each run.

    `points` has a row a run and a column a series; a series that a run lacks, or did not reach, is ABSENT.
    `since` gives each column's first row that counts as its level, which is above 0 once a change is accepted.
    """

    runs: Sequence[EarlierRun]
    points: Points
    since: NDArray[np.intp]


@dataclass(frozen=True)
class Elsewhere:
    """These cases of a run, by id, have history only in this place, which cannot be compared with theirs."""

    cases: Set[str]
    device_kind: str
    device_model: str
    environment: str
    timer: str
    own_timer: str


@dataclass(frozen=True)
class Baseline:
    """The baseline and the history that ends with it, with a column for each result of the judged run."""

    ref: BaselineRef
    history: History
    findings: Sequence[Finding] = ()  # what the baseline showed
    absent: Sequence[Case] = ()  # cases that the judged run should have, and lacks
    elsewhere: Sequence[Elsewhere] = ()
