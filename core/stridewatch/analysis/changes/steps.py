"""Steps: start from too many, and merge away the weakest until each one left stands on its own."""

import heapq
import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from stridewatch.analysis.changes.candidates import find_candidates
from stridewatch.analysis.changes.episodes import drop_episodes
from stridewatch.analysis.changes.stretches import SHORTEST, Series, Stretch
from stridewatch.analysis.measurements.arrays import Floats

_SIGNIFICANT = 5.5  # standard errors
_DISTINCT = 1.0  # standard deviations: real series wander by less than this, however long they are
_BEYOND_WANDER = 2.5
_RANK_SIGNIFICANT = 4.5
_SEPARATE = 0.65  # 0 is alike, and 1 no overlap
_EDGE = 0.15  # a quantile
_EDGE_MOVES = 0.4  # of the move in the median
_SURPRISING = 14.0
_FEW_POINTS = 8
_CLOSE_UP = 25
_CLOSE_UP_BAR = 1.5


_Weigh = Callable[[int, int, int], tuple[float, int, int, int]]


def find_steps(series: Series, caution: float) -> list[int]:
    """The edges of the stretches of one level, with both ends. `caution` multiplies the evidence that is needed."""

    @cache
    def weighed(start: int, at: int, end: int) -> tuple[float, int, int, int]:
        strength = _strength(series, start, at, end, caution)
        if strength < 1 and end - start > 2 * _CLOSE_UP and min(at - start, end - at) >= _FEW_POINTS:
            # A stretch with a wild part would swallow every clean step next to it, so look close up too.
            near = _strength(series, max(start, at - _CLOSE_UP), at, min(end, at + _CLOSE_UP), caution)
            strength = max(strength, near / _CLOSE_UP_BAR)
        return strength, start, at, end

    edges = _merge([0, *find_candidates(series.values, series.smallest / 2), len(series)], weighed)
    for _ in range(2):
        for number in range(1, len(edges) - 1):
            edges[number] = _locate(series, *edges[number - 1 : number + 2])
        edges = _merge(edges, weighed)
    return _merge(drop_episodes(series, edges), weighed)


def _merge(edges: list[int], weighed: _Weigh) -> list[int]:
    following, previous = dict(pairwise(edges)), {after: before for before, after in pairwise(edges)}
    heap = sorted(map(weighed, edges, edges[1:], edges[2:]))
    while heap and heap[0][0] < 1:
        _, start, at, end = heapq.heappop(heap)
        if following.get(start) != at or following.get(at) != end:
            continue
        del following[at], previous[at]
        following[start], previous[end] = end, start
        for edge in (start, end):
            if edge in previous and edge in following:
                heapq.heappush(heap, weighed(previous[edge], edge, following[edge]))
    return [*sorted(following), edges[-1]]


def _strength(series: Series, start: int, at: int, end: int, caution: float) -> float:
    """The case for a step at `at`, where 1 is just enough."""
    left, right = series.stretch(start, at), series.stretch(at, end)
    size, shorter = abs(right.level - left.level), min(left.length, right.length)
    if size <= series.smallest:
        return size / (4 * series.smallest + series.finest_noise)
    # A few points may lie close together by luck, so they are taken to be as noisy as their surroundings.
    noise = series.noise_near(at)
    variances = [max(side.spread, noise * min(1, 10 / side.length)) ** 2 for side in (left, right)]
    error = math.sqrt(variances[0] / left.length + variances[1] / right.length)
    distance = size / math.sqrt(sum(variances) / 2)
    wander = series.wander if distance < _BEYOND_WANDER else 1
    needed = _SIGNIFICANT * caution * max(wander, 1.5 if shorter < _FEW_POINTS else 1)
    strength = min(size / error / needed, distance / _DISTINCT)
    if shorter < SHORTEST:
        return strength / (1 + strength) / 2
    if strength >= 1:
        strength = min(strength, _surprise(left, right) / (_SURPRISING * caution))
    if shorter < _FEW_POINTS:
        return strength
    if strength < 1:
        strength = max(strength, _rank_strength(left.ordered, right.ordered, caution * wander))
    # A median that flips between two modes leaves both modes where they were.
    return min(strength, _edge_shift(left.ordered, right.ordered) / size / _EDGE_MOVES)


def _surprise(left: Stretch, right: Stretch) -> float:
    """Minus the log of the chance that the shorter side is only a streak of what the longer one often does."""
    short, long = (left, right) if left.length < right.length else (right, left)
    share = int(long.ordered.searchsorted((left.level + right.level) / 2)) / len(long.ordered)
    beyond = share if short.level < long.level else 1 - share
    return -short.length * math.log(beyond) if beyond * len(long.ordered) > 1.5 else math.inf


def _edge_shift(left: Floats, right: Floats) -> float:
    """How far the low or the high end of the values moved, whichever moved more."""
    first, second = int(len(left) * _EDGE), int(len(right) * _EDGE)
    return max(abs(left.item(first) - right.item(second)), abs(left.item(-1 - first) - right.item(-1 - second)))


def _rank_strength(left: Floats, right: Floats, caution: float) -> float:
    """Mann and Whitney's test, which sees a step under outliers that swamp the spread."""
    pairs = len(left) * len(right)
    below = int(left.searchsorted(right, "left").sum() + left.searchsorted(right, "right").sum())
    separation = abs(below / pairs - 1)
    score = separation * math.sqrt(3 * pairs / (len(left) + len(right) + 1))
    return min(score / (_RANK_SIGNIFICANT * caution), separation / _SEPARATE)


def _locate(series: Series, start: int, at: int, end: int) -> int:
    """The likeliest split, with heavy-tailed noise of each side's own size."""
    values = series.values[start:end]

    def misfit(side: Stretch) -> Floats:
        cost: Floats = math.log(side.spread) + np.log1p(((values - side.level) / side.spread) ** 2)
        return cost

    gain = np.cumsum(misfit(series.stretch(start, at)) - misfit(series.stretch(at, end)))
    return start + SHORTEST + int(gain[SHORTEST - 1 : -SHORTEST].argmin())
