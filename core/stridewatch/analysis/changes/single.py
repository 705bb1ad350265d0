"""Change points in one series."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stridewatch.analysis.changes.creep import find_shifts
from stridewatch.analysis.changes.steps import find_steps
from stridewatch.analysis.changes.stretches import SHORTEST, Series
from stridewatch.analysis.measurements.arrays import Floats, log_scale, usual_size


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


def detect(values: ArrayLike, min_change: float = 0.01) -> list[Change]:
    """The changes of at least `min_change` (0.01 is 1%), oldest first. Values that are not finite are gaps."""
    series = np.asarray(values, np.float64)
    return find_changes(np.where(np.isfinite(series), series, np.nan), min_change)


def find_changes(values: Floats, min_change: float, known: Floats | None = None, caution: float = 1) -> list[Change]:
    """`known` is a part of each value, on the log scale, that is no change and is taken out first."""
    indexes = np.flatnonzero(~np.isnan(values))
    if len(indexes) < 2 * SHORTEST:
        return []
    column = values[indexes, None]
    costs = log_scale(column)[:, 0] - (0 if known is None else known[indexes])
    least = math.log1p(min_change)
    # Steps too small to report are kept for now, as several may add up to a creep.
    series = Series(costs, least / 2)
    edges = find_steps(series, caution)
    size = float(usual_size(column)[0]) if column.min() <= 0 else None
    changes = []
    for shift in find_shifts(series, edges, least) if len(edges) > 2 else []:
        before, after = _unscale(shift.before, size), _unscale(shift.after, size)
        if before != after and abs(after - before) >= min_change * min(abs(before), abs(after)):
            kind: Literal["step", "creep"] = "step" if shift.start == shift.end else "creep"
            changes.append(Change(int(indexes[shift.end]), before, after, kind, int(indexes[shift.start])))
    return changes


def _unscale(cost: float, size: float | None) -> float:
    value = math.exp(min(cost, 709)) if size is None else max(min(cost * size, 1e308), -1e308)
    return float(f"{value:.12g}")
