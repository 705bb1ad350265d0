"""Creep: where a ramp fits a run of steps better than the steps do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise

import numpy as np

from stridewatch.analysis.changes.candidates import despike
from stridewatch.analysis.changes.stretches import Series
from stridewatch.analysis.measurements.arrays import Floats

_SHORTEST_RAMP = 15
_FEWEST_SMALL_STEPS = 3
_OFF_THE_LINE = 0.25  # of the rise; points that stray further make no ramp
_SHARP = 0.8  # a jump of this share of the rise makes the fit needless
_GRID = 17
_NEXT_TO = 5  # points
# In variances of the noise.
_RAMP_PRICE = 9.0
_STEP_PRICE = 8.0


@dataclass(frozen=True)
class Shift:
    """A move from one level to another. `start` is the first point off the old, and `end` the first on the new."""

    start: int
    end: int
    before: float
    after: float


def find_shifts(series: Series, edges: list[int], min_change: float) -> list[Shift]:
    """Turn the edges of stretches into steps and creeps, in order."""
    smooth, levels = despike(series.values), [series.stretch(*pair).level for pair in pairwise(edges)]
    shifts: list[Shift] = []
    for _, steps in groupby(range(1, len(edges) - 1), key=lambda number: levels[number] > levels[number - 1]):
        numbers = list(steps)
        shifts += _explain(series, smooth, edges[numbers[0] - 1 : numbers[-1] + 2], min_change)
    return list(_settle(series, shifts))


def _explain(series: Series, smooth: Floats, edges: list[int], min_change: float) -> list[Shift]:
    """For steps that all go one way: one creep, or else the sharpest step and whatever explains its two sides."""
    shifts, pending = [], [edges]
    while pending:
        edges = pending.pop()
        levels = [series.stretch(*pair).level for pair in pairwise(edges)]
        if len(levels) < 2:
            continue
        if ramp := _ramp(series, smooth, edges):
            shifts.append(ramp)
        elif len(levels) > _FEWEST_SMALL_STEPS and np.abs(np.diff(levels)).max() < min_change:
            shifts.append(Shift(edges[1], edges[-2], levels[0], levels[-1]))
        else:
            number = max(range(1, len(levels)), key=lambda n: _jump(series, *edges[n - 1 : n + 2]))
            shifts.append(Shift(edges[number], edges[number], levels[number - 1], levels[number]))
            pending += [edges[: number + 1], edges[number:]]
    return sorted(shifts, key=lambda shift: shift.start)


def _jump(series: Series, start: int, at: int, end: int) -> float:
    left, right = series.stretch(max(start, at - 2 * _NEXT_TO), at), series.stretch(at, min(end, at + 2 * _NEXT_TO))
    return abs(right.level - left.level)


def _ramp(series: Series, smooth: Floats, edges: list[int]) -> Shift | None:
    """The best fit of a level, a slope and a level, if it beats the steps."""
    if edges[-1] - edges[0] <= _SHORTEST_RAMP:
        return None
    stretches = [series.stretch(*pair) for pair in pairwise(edges)]
    rise = abs(stretches[-1].level - stretches[0].level)
    if max(map(partial(_jump, series), edges, edges[1:], edges[2:])) > _SHARP * rise and rise > 4 * stretches[0].spread:
        return None
    reach = 3 * min(stretch.spread for stretch in stretches)
    ends = sorted([stretches[0].level, stretches[-1].level])
    reach += rise / len(stretches)
    values = np.clip(smooth[edges[0] : edges[-1]], ends[0] - reach, ends[1] + reach)
    mean, lengths = float(values.mean()), np.diff(edges)
    values = values - mean
    by_steps = float((np.add.reduceat(values, np.array(edges[:-1]) - edges[0]) ** 2 / lengths).sum())
    foot, top, by_ramp = _best_ramp(values)
    # Despiking makes neighbours alike, so that a point counts for about half.
    variance = 2 * max((float((values**2).sum()) - by_ramp) / len(values), series.finest_noise**2)
    if top - foot < _SHORTEST_RAMP or by_ramp - by_steps < (_RAMP_PRICE - _STEP_PRICE * (len(edges) - 3)) * variance:
        return None
    shape = np.clip((np.arange(len(values)) - foot) / (top - foot), 0, 1)
    rise = float((shape * values).sum() / (shape.var() * len(values)))
    before = mean - rise * float(shape.mean())
    if (smooth[edges[0] : edges[-1]] - rise * shape)[foot:top].std() > _OFF_THE_LINE * abs(rise):
        return None
    return Shift(edges[0] + foot + 1, edges[0] + top, before, before + rise)


def _best_ramp(values: Floats) -> tuple[int, int, float]:
    """The last point on the old level, the first on the new, and the sum of squares explained. `values` sum to 0."""
    count = len(values)
    sums, moments = np.cumsum(values), np.cumsum(values * np.arange(count))
    foot = top = reach = count // 2
    while True:
        grid = (np.arange(_GRID) - _GRID // 2) * reach // (_GRID // 2)
        feet, tops = (
            np.minimum(np.maximum(foot + grid, 0), count - 2)[:, None],
            np.minimum(np.maximum(top + grid, 1), count - 1),
        )
        width, after = np.maximum(tops - feet, 1), count - 1 - tops
        cross = (moments[tops] - moments[feet] - feet * (sums[tops] - sums[feet])) / width - sums[tops]
        total, squares = (width + 1) / 2 + after, (width + 1) * (2 * width + 1) / (6 * width) + after
        explained = (tops > feet) * cross**2 / (squares - total**2 / count)
        row, column = divmod(int(explained.argmax()), _GRID)
        foot, top = int(feet[row, 0]), int(tops[column])
        if reach <= _GRID // 2:
            return foot, top, float(explained[row, column])
        reach = max(reach // 4, _GRID // 2)


def _settle(series: Series, shifts: list[Shift]) -> Iterator[Shift]:
    """Neighbours were fitted apart. Keep creeps from overlapping, and read a step's levels outside them."""
    for number, shift in enumerate(shifts):
        earlier = shifts[number - 1].end if number else 0
        later = shifts[number + 1].start if number + 1 < len(shifts) else len(series)
        if shift.start < shift.end:
            yield replace(shift, start=min(max(shift.start, earlier), shift.end - 1))
        else:
            start = earlier if shift.start - earlier > 1 else max(shift.start - _NEXT_TO, 0)
            end = later if later - shift.end > 1 else min(shift.end + _NEXT_TO, len(series))
            before, after = series.stretch(start, shift.start), series.stretch(shift.end, end)
            yield replace(shift, before=before.level, after=after.level)
