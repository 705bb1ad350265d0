"""Cut a series into the stretches that explain it best, each with one level and one spread, at a price for a cut."""

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Ints

_SPREADS = 4.0 ** np.arange(4)  # times the finest
_MOST_LEVELS = 64  # of one spread, which keeps the time linear in the series' length
_BLOCK = 128  # points


def segment(values: Floats, finest: float, price: float) -> list[int]:
    """The edges of the stretches, with both ends: Viterbi's algorithm over a grid of levels and spreads.

    A point costs minus its log likelihood under Cauchy noise, whose tails are so heavy that an outlier pulls no level.
    """
    levels, spreads = _grid(values, finest)
    totals, starts = np.zeros(len(levels), np.float32), np.zeros(len(levels), np.intp)
    best_start = [0]  # of the last stretch, in the best cutting of the values before each index
    for first in range(0, len(values), _BLOCK):
        distances = (values[first : first + _BLOCK] - levels[:, None]).astype(np.float32)
        costs = np.log(spreads[:, None] + distances**2 / spreads[:, None])
        paths, entered = _advance(totals, costs, price)
        start = np.where(entered > 0, first + entered, starts[:, None])
        best_start += start[paths.argmin(axis=0), np.arange(costs.shape[1])].tolist()
        afresh = paths[:, -1].min() + price
        totals = np.minimum(paths[:, -1], afresh) - afresh
        starts = np.where(paths[:, -1] > afresh, first + costs.shape[1], start[:, -1])
    edges = [len(values)]
    while edges[-1]:
        edges.append(best_start[edges[-1]])
    return edges[::-1]


def _advance(totals: Floats, costs: Floats, price: float) -> tuple[Floats, Ints]:
    """The least total that ends in each state at each point of a block, and the point where that state was entered.

    Each pass allows one more cut, so most blocks take one pass over whole arrays and no loop over their points.
    """
    sums = np.cumsum(costs, axis=1)
    entries, best = np.empty_like(sums), (totals[:, None] + sums).min(axis=0)
    entries[:, 0] = totals
    while True:
        entries[:, 1:] = best[:-1] + price - sums[:, :-1]
        cheapest = np.fmin.accumulate(entries, axis=1)
        paths = cheapest + sums
        earlier, best = best, paths.min(axis=0)
        if (best >= earlier).all():
            return paths, np.maximum.accumulate((entries == cheapest) * np.arange(costs.shape[1]), axis=1)


def _grid(values: Floats, finest: float) -> tuple[Floats, Floats]:
    """For each spread, the levels a spread apart that have the most values near them."""
    levels, spreads = [], []
    for spread in finest * _SPREADS:
        bins, members, counts = np.unique(np.round(values / spread), return_inverse=True, return_counts=True)
        fullest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        levels.append((np.bincount(members, values, len(bins)) / counts)[fullest])
        spreads.append(np.full(len(fullest), spread))
    return np.concatenate(levels), np.concatenate(spreads, dtype=np.float32)
