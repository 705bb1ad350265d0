"""Creep: steps in one direction that a ramp fits better, or that are each too small to report."""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from stridewatch.analysis.changes.steps import Level
from stridewatch.analysis.measurements.arrays import Floats

_SHORTEST_RAMP = 12  # points
_CLEAR_RISE = 4  # times the scatter about a ramp; a ragged burst is none
_TRIED = np.linspace(0, 1, 40)  # the places for each end of a ramp, as powers of the length of its stretch


@dataclass(frozen=True)
class Shift:
    """A move from one level to another. `start` is the first point off the old, and `end` the first on the new."""

    start: int
    end: int
    before: float
    after: float


def find_shifts(values: Floats, level: Level, edges: list[int], min_change: float) -> list[Shift]:
    """Turn the edges of stretches into steps and creeps, in order."""
    pending, shifts, first = [], [], 0
    for _, steps in groupby(np.diff([level(*pair) for pair in pairwise(edges)]) > 0):
        count = len(list(steps))
        pending.append(edges[first : first + count + 2])
        first += count
    while pending:
        if len(edges := pending.pop()) < 3:
            continue
        levels = np.array([level(*pair) for pair in pairwise(edges)])
        sizes = np.abs(np.diff(levels))
        ramp, fits_better = _best_ramp(values, edges, levels)
        if _is_clear(values, ramp) and (fits_better or (len(sizes) > 1 and sizes.max() < min_change)):
            shifts.append(ramp)
        else:
            largest = int(sizes.argmax()) + 1
            shifts.append(Shift(edges[largest], edges[largest], *levels[largest - 1 : largest + 1].tolist()))
            pending += [edges[: largest + 1], edges[largest:]]
    return sorted(shifts, key=lambda shift: shift.start)


def _is_clear(values: Floats, ramp: Shift) -> bool:
    along, rise = values[ramp.start : ramp.end], abs(ramp.after - ramp.before)
    if len(along) < _SHORTEST_RAMP:
        return False
    off = np.minimum(np.abs(along - np.linspace(ramp.before, ramp.after, len(along))), rise)
    return bool(_CLEAR_RISE * np.sqrt(np.mean(off**2)) < rise)


def _best_ramp(values: Floats, edges: list[int], levels: Floats) -> tuple[Shift, bool]:
    """The least-squares fit of a level, a slope across all the steps, and a level, and whether it beats the steps."""
    first, count, lengths = edges[0], edges[-1] - edges[0], np.diff(edges)
    stairs, reach = np.repeat(levels, lengths), np.abs(np.diff(levels)).max()
    span = np.clip(values[first : edges[-1]], stairs - reach, stairs + reach)  # so that no outlier decides
    mean = span.mean()
    span -= mean
    sums, moments = np.cumsum(span), np.cumsum(span * np.arange(count))
    feet = lengths[0] - np.round(lengths[0] ** _TRIED).astype(np.intp)[:, None]
    tops = count - 1 - lengths[-1] + np.round(lengths[-1] ** _TRIED).astype(np.intp)
    # A ramp's shape is 0 up to its foot and 1 from its top. These are its sum, and its products with itself and `span`.
    width, after = tops - feet, count - 1 - tops
    total = (width + 1) / 2 + after
    squares = (width + 1) * (2 * width + 1) / (6 * width) + after - total**2 / count
    cross = (moments[tops] - moments[feet] - feet * (sums[tops] - sums[feet])) / width - sums[tops]
    best = np.unravel_index((cross**2 / squares).argmax(), cross.shape)
    rise = float(cross[best] / squares[best])
    before = float(mean - rise * total[best] / count)

    by_steps = (np.add.reduceat(span, np.array(edges[:-1]) - first) ** 2 / lengths).sum()
    ramp_misfit, steps_misfit = span @ span - rise * cross[best], span @ span - by_steps
    # Schwarz's criterion: a step has a place and a size, and a ramp counts as two steps.
    fits_better = ramp_misfit < steps_misfit * math.exp(2 * (len(levels) - 3) * math.log(count) / count)
    return Shift(first + int(feet[best[0], 0]) + 1, first + int(tops[best[1]]), before, before + rise), bool(
        fits_better
    )
