"""Episodes: a series leaves its level and comes back. A brief or ragged one is the machine's doing, not the code's."""

import numpy as np

from stridewatch.analysis.changes.stretches import Series

_BRIEF = 30  # points at most,
_BRIEF_SHARE = 0.03  # and at most this share of the stretches on its two sides
_LONGEST = 80
_RAGGED = 0.25  # the share of its points that stayed at the old level
_MOST_STRETCHES = 3


def drop_episodes(series: Series, edges: list[int]) -> list[int]:
    """Dropping one lengthens the level around it, which may show the next to be brief too."""
    while len(kept := _sweep(series, edges)) < len(edges):
        edges = kept
    return edges


def _sweep(series: Series, edges: list[int]) -> list[int]:
    kept, first = [0], 1
    while first < len(edges):
        for last in range(first + 1, min(first + _MOST_STRETCHES + 1, len(edges) - 1)):
            if _is_episode(series, kept[-1], edges[first], edges[last], edges[last + 1]):
                first = last + 1
                break
        else:
            kept.append(edges[first])
            first += 1
    return kept


def _is_episode(series: Series, earlier: int, start: int, end: int, later: int) -> bool:
    if end - start > _LONGEST:
        return False
    before, during, after = series.stretch(earlier, start), series.stretch(start, end), series.stretch(end, later)
    if abs(before.level - after.level) > 2 * series.smallest:
        return False
    around = before.length + after.length
    if during.length < min(_BRIEF, _BRIEF_SHARE * around):
        return True
    near = abs(during.level - before.level) / 4
    return during.length < around and bool(np.mean(np.abs(during.ordered - before.level) < near) > _RAGGED)
