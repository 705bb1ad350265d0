"""One series' noise, for plots and for saying what the gate can see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stridewatch.analysis.gate.assessing import MIN_CHANGE, limits_of
from stridewatch.analysis.gate.expectation import expect
from stridewatch.analysis.measurements.history import EarlierRun, History
from stridewatch.analysis.measurements.points import Points
from stridewatch.analysis.measurements.priors import GPU, Machine

_WIDEST = 10.0  # on the log scale


@dataclass(frozen=True)
class SeriesNoise:
    """`band` and `detectable` are shares of the level: 0.02 is 2%."""

    level: float  # the median since the last change, in the series' unit; NaN if nothing was timed
    band: float  # about 95% of unchanged runs, on any of the cards, lie within level * (1 +- band)
    detectable: float  # the smallest slowdown that fails the gate from one measurement, on the last run's card
    since: int  # the first index of the current level
    runs: int  # how many runs that level rests on


def series_noise(
    values: Points, cards: Sequence[str | None], *, machine: Machine = GPU, cases: int = 50
) -> SeriesNoise:
    """`values` are oldest first. `cases` is the size of a run, since the gate allows for it."""
    timed = np.flatnonzero(~np.isnan(values["level"]))
    if not len(timed):
        return SeriesNoise(float("nan"), 0.0, MIN_CHANGE, 0, 0)
    history = History([EarlierRun(None, card) for card in cards], values[:, None], np.zeros(1, np.intp))
    expected = expect(history, cards[int(timed[-1])], machine, np.ones(1), np.ones(1, bool))
    limits, current = limits_of(expected, machine, cases), timed[timed >= expected.since[0]]
    return SeriesNoise(
        level=float(np.median(values["value"][current])),
        band=float(min(2 * limits.spread[0] + expected.card_range[0], _WIDEST)),
        detectable=max(float(np.expm1(min(limits.sure[0], _WIDEST))), MIN_CHANGE),
        since=int(current[0]),
        runs=len(current),
    )
