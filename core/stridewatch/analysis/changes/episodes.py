"""Episodes: a series leaves its level and comes back. A brief or ragged one is the machine's doing, not the code's."""

from itertools import pairwise

import numpy as np

from stridewatch.analysis.changes.stretches import Series, Stretch

_BRIEF = 30  # points at most,
_BRIEF_SHARE = 0.03  # and at most this share of the stretches on its two sides
_BACK = 3  # times the smallest change of interest
_MOMENT = 15
_MOMENT_SHARE = 0.015
_LONGEST = 80
_RAGGED = 0.25  # the share of its points that stayed at the old level
_MOST_STRETCHES = 3
_PLATEAU = 10  # points
_PLATEAU_HEIGHT = 20  # standard deviations


def drop_episodes(series: Series, edges: list[int]) -> list[int]:
    """Dropping one lengthens the level around it, which may show the next to be brief too."""
    while len(kept := _sweep(series, edges)) < len(edges):
        edges = kept
    return _drop_transitions(series, edges)


def _drop_transitions(series: Series, edges: list[int]) -> list[int]:
    """A moment's stop between two long levels is one change, not two. It joins the level that it is nearer."""
    dropped = set()
    for earlier, start, end, later in zip(edges, edges[1:], edges[2:], edges[3:], strict=False):
        if end - start < min(_MOMENT, _MOMENT_SHARE * (later - earlier)):
            before, during, after = (series.stretch(*pair).level for pair in pairwise((earlier, start, end, later)))
            if abs(after - before) > _BACK * series.smallest:
                dropped.add(start if abs(during - before) < abs(during - after) else end)
    return [edge for edge in edges if edge not in dropped]


def _sweep(series: Series, edges: list[int]) -> list[int]:
    kept, first = [0], 1
    while first < len(edges):
        for last in range(first + 1, min(first + _MOST_STRETCHES + 1, len(edges) - 1)):
            if _is_episode(series, kept[-1], edges[first : last + 1], edges[last + 1]):
                first = last + 1
                break
        else:
            kept.append(edges[first])
            first += 1
    return kept


def _is_plateau(during: Stretch, before: Stretch) -> bool:
    """A busy machine scatters. A flat level far from the old one is a change that was reverted, however soon."""
    height = abs(during.level - before.level) / max(during.spread, before.spread)
    return during.length >= _PLATEAU and height > _PLATEAU_HEIGHT


def _is_episode(series: Series, earlier: int, inner: list[int], later: int) -> bool:
    start, end = inner[0], inner[-1]
    if end - start > _LONGEST:
        return False
    before, during, after = series.stretch(earlier, start), series.stretch(start, end), series.stretch(end, later)
    if abs(before.level - after.level) > _BACK * series.smallest:
        return False
    if any(_is_plateau(series.stretch(*pair), before) for pair in pairwise(inner)):
        return False
    around = before.length + after.length
    if during.length < min(_BRIEF, _BRIEF_SHARE * around):
        return True
    near = abs(during.level - before.level) / 4
    if any(abs(series.stretch(*pair).level - before.level) <= near + 2 * series.smallest for pair in pairwise(inner)):
        return False
    return during.length < around and bool(np.mean(np.abs(during.ordered - before.level) < near) > _RAGGED)
