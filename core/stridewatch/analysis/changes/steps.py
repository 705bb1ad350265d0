"""Which cuts are steps: those with one level on each side. A streak of a second mode, or a change of noise, is none."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Mask

SHORTEST = 3  # points; anything shorter is an outlier

Level = Callable[[int, int], float]


def levels_in(values: Floats) -> Level:
    """The median between two indexes, remembered."""

    @cache
    def level(start: int, end: int) -> float:
        ordered = np.sort(values[start:end])
        return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2

    return level


def keep_steps(values: Floats, level: Level, edges: list[int], needed: float) -> list[int]:
    """Merge away the weakest cuts until each one left has the `needed` evidence."""

    @cache
    def evidence(start: int, at: int, end: int) -> float:
        before, after = level(start, at), level(at, end)
        if min(at - start, end - at) < SHORTEST:
            return abs(after - before) / (1 + abs(after - before)) - 1  # so that it joins the nearer level
        middle, size = (before + after) / 2, abs(after - before)
        # A value far from both levels is an outlier, and speaks for neither.
        left, right = (side[np.abs(side - middle) <= 2 * size] > middle for side in (values[start:at], values[at:end]))
        return _disorder(np.append(left, right)) - _disorder(left) - _disorder(right)

    while True:
        strengths = [math.inf, *map(evidence, edges, edges[1:], edges[2:]), math.inf]
        around = zip(edges[1:], strengths, strengths[1:], strengths[2:], strict=False)
        weakest = {edge for edge, left, own, right in around if own < needed and own < left and own <= right}
        if not weakest:
            return edges
        edges = [edge for edge in edges if edge not in weakest]


def _disorder(above: Mask) -> float:
    """Minus the log likelihood of these sides of the midpoint, as tosses of one bent coin."""
    high = int(np.count_nonzero(above))
    return -sum(count * math.log(count / len(above)) for count in (high, len(above) - high) if count)
