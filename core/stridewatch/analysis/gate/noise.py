"""One series' noise, for plots and for saying what the gate can see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stridewatch.analysis.gate.assessing import MIN_CHANGE, fail_chance
from stridewatch.analysis.gate.cards import Cards
from stridewatch.analysis.gate.expectation import expect
from stridewatch.analysis.gate.model import fit
from stridewatch.analysis.measurements.arrays import column_quantile, log_scale
from stridewatch.analysis.measurements.points import Points
from stridewatch.analysis.measurements.priors import GPU, Machine, prior_noise

_WIDEST = 10.0  # on the log scale


@dataclass(frozen=True)
class SeriesNoise:
    """`band` and `detectable` are shares of the level: 0.02 is 2%."""

    level: float  # the median since the last change, in the series' unit; NaN if nothing was timed
    band: float  # about 95% of unchanged runs, on any of the cards, lie within level * (1 +- band)
    detectable: float  # the smallest slowdown that the gate would catch, on the last run's card
    since: int  # the first index of the current level
    runs: int  # how many runs that level rests on


def series_noise(
    values: Points, cards: Sequence[str | None], *, machine: Machine = GPU, cases: int = 50
) -> SeriesNoise:
    """`values` are oldest first. `cases` is the size of a run, since the gate allows for it.

    One series cannot show its process's offset, so the gate may catch somewhat less on a small case.
    """
    timed = np.flatnonzero(~np.isnan(values["level"]))
    if not len(timed):
        return SeriesNoise(float("nan"), 0.0, MIN_CHANGE, 0, 0)
    points = values[timed, None]
    prior = prior_noise(column_quantile(points["level"]), column_quantile(points["error"]), machine)
    used = Cards([cards[row] for row in timed.tolist()])
    model = fit(log_scale(points["level"]), used, points["process"], prior, np.zeros(1, np.intp))
    uncertainty = expect(model, prior, cards[int(timed[-1])]).uncertainty
    current = model.current[:, 0]
    between_cards = model.card_effect[used.of_row[current], 0].std()
    band = np.hypot(uncertainty.limit(0.025, sure=False)[0], 2 * between_cards)
    limit = uncertainty.limit(fail_chance(cases), sure=True)[0]
    return SeriesNoise(
        level=float(np.median(points["value"][current])),
        band=float(min(band, _WIDEST)),
        detectable=max(float(np.expm1(min(limit, _WIDEST))), MIN_CHANGE),
        since=int(timed[current.argmax()]),
        runs=int(current.sum()),
    )
