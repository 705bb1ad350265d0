"""Where a value stands between a regression's old level and its new one."""

import math

_BACK_WITHIN = 0.3


def progress(before: float | None, after: float | None, value: float) -> float:
    """0 at the old level and 1 at the new one, on a log scale. NaN where that has no meaning."""
    if before is None or after is None or not min(before, after, value) > 0 or before == after or math.isnan(value):
        return math.nan
    return math.log(value / before) / math.log(after / before)


def is_back(before: float | None, after: float | None, value: float) -> bool:
    return progress(before, after, value) < _BACK_WITHIN


def is_same_step(before: float | None, after: float | None, known_level: float | None) -> bool:
    """Whether a step ends nearer to a level that already has an alert than it starts."""
    return known_level is not None and 0.5 < progress(before, after, known_level) < 1.5
