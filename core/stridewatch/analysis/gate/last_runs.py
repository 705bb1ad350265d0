"""Where the baseline may really stand, when its last few runs differ from the level that the model settled on."""

from dataclasses import dataclass

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Mask, column_mean, last_row, running_sum

_WINDOWS = (16, 8, 4, 2, 1)
_STRAYS = 3.0  # standard errors
_ESTABLISHED = 3  # runs


@dataclass(frozen=True)
class Rival:
    """Another level that the baseline may be at, less the expected one, and the number of runs behind it."""

    shift: Floats
    runs: Floats


def worst_of_last_runs(history: Floats, current: Mask, noise: Floats, runs: Floats) -> Rival:
    """The worst mean of the last few runs, where it strays beyond noise: a small step that just landed, or creep."""
    age = running_sum(current[::-1].astype(history.dtype))[::-1]
    totals, shift = np.where(current, history, 0), np.zeros(history.shape[1])
    for window in _WINDOWS:
        mean = np.einsum("rc,rc->c", totals, age <= window) / window
        strays = (mean > _STRAYS * noise / window**0.5) & (age[0] > window) & (mean > shift)
        shift, runs = np.where(strays, mean, shift), np.where(strays, window, runs)
    return Rival(shift, runs)


def level_before_lone_run(history: Floats, stretch: Floats, current: Mask, counted: Mask) -> Floats:
    """Where only the last run is at the current level, it may be an outlier: the level before it. Elsewhere 0."""
    earlier = counted & ~current
    previous = earlier & (stretch == stretch[last_row(earlier), np.arange(history.shape[1])])
    lone = (current.sum(axis=0) == 1) & (previous.sum(axis=0) >= _ESTABLISHED)
    return np.where(lone, column_mean(history, previous), 0)
