"""Change points in one series."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stridewatch.analysis.changes.creep import find_shifts
from stridewatch.analysis.changes.segmenter import segment
from stridewatch.analysis.changes.steps import SHORTEST, keep_steps, levels_in
from stridewatch.analysis.measurements.arrays import Floats, linear_size, log_scale


@dataclass(frozen=True)
class Change:
    """`index` is the first point after it. A creep began at `start`; for a step that is `index`.

    A creep that is still going ends at the last point, so `start` is what names it from one run to the next.
    """

    index: int
    before: float
    after: float
    kind: Literal["step", "creep"]
    start: int


@dataclass(frozen=True)
class Tuning:
    """`benchmarks/changes.py` chooses these by cross-validation."""

    resolution: float = 0.75  # the finest spread of a stretch, as a share of the smallest change of interest
    price: float = 2.6  # of a cut, times the log of the series' length


_USUAL = Tuning()
_FINEST = 1e-4
_ODDS = 10  # against a step that is only chance, anywhere in a series
_SHORT = 50  # points; a shorter series pays this one's price for a cut, as it tells little of its own noise


def detect(values: ArrayLike, min_change: float = 0.01, tuning: Tuning = _USUAL) -> list[Change]:
    """The changes of at least `min_change` (0.01 is 1%), oldest first. Values that are not finite are gaps."""
    series = np.asarray(values, np.float64)
    return find_changes(np.where(np.isfinite(series), series, np.nan), min_change, tuning)


def find_changes(values: Floats, min_change: float, tuning: Tuning, known: Floats | None = None) -> list[Change]:
    """`known` is a part of each value, on the log scale, that is no change and is taken out first."""
    indexes = np.flatnonzero(~np.isnan(values))
    if len(indexes) < 2 * SHORTEST:
        return []
    column = values[indexes, None]
    size = linear_size(column)
    costs = log_scale(column, size)[:, 0] - (0 if known is None else known[indexes])
    least, level = math.log1p(min_change), levels_in(costs)
    # Steps too small to report are kept for now, as several may add up to a creep.
    cuts = segment(costs, max(tuning.resolution * least, _FINEST), tuning.price * math.log(max(len(costs), _SHORT)))
    edges = keep_steps(costs, level, cuts, math.log(_ODDS * len(costs)))
    changes = []
    for shift in find_shifts(costs, level, edges, least):
        before, after = _unscale(shift.before, size.item()), _unscale(shift.after, size.item())
        if before != after and abs(after - before) >= min_change * min(abs(before), abs(after)):
            kind: Literal["step", "creep"] = "step" if shift.start == shift.end else "creep"
            changes.append(Change(int(indexes[shift.end]), before, after, kind, int(indexes[shift.start])))
    return changes


def _unscale(cost: float, size: float) -> float:
    value = math.exp(min(cost, 709)) if math.isnan(size) else max(min(cost * size, 1e308), -1e308)
    return float(f"{value:.12g}")
