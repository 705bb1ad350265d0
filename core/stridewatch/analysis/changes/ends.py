"""A series' level at the two ends of a stretch of runs, and where it went from one to the other."""

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Ints, Mask
from stridewatch.analysis.measurements.comparison import compare_points
from stridewatch.analysis.measurements.points import Points
from stridewatch.analysis.measurements.priors import Machine

_LEAST_FOR_NOISE = 8  # runs
_MEDIAN_STEP = 0.954  # between two normal values, in standard deviations
_AT_A_LEVEL = 0.25  # of the way to the other one


def middle_point(around: Points, otherwise: Points) -> Points:
    """For each column the median of three runs, which no spike moves. `otherwise` where there are fewer."""
    if len(around) < 3:
        return otherwise
    middle = around[np.argsort(around["value"], axis=0)[1], np.arange(around.shape[1])]
    return np.where(np.isnan(around["value"]).any(axis=0), otherwise, middle)


def run_to_run_noise(values: Floats) -> Floats:
    """Each column's standard deviation as a share, which a few steps and spikes do not raise. 0 for too few runs."""
    with np.errstate(all="ignore"):
        steps = np.abs(np.diff(np.log(np.abs(values)), axis=0))
    known = np.isfinite(steps).sum(axis=0)
    median = np.sort(np.where(np.isfinite(steps), steps, np.inf), axis=0)[known // 2, np.arange(values.shape[1])]
    return np.where(known >= _LEAST_FOR_NOISE - 1, median / _MEDIAN_STEP, 0)


def departures(
    before: Points, level: Points, newest: Points, machine: Machine, noise: Floats | float
) -> tuple[Mask, Mask]:
    """Where the level has left `before`, and where the newest run has. One run must go twice as far as a level."""

    def beyond(after: Points, reaches: int) -> Mask:
        effects = compare_points(before, after, np.zeros(len(before), bool), machine=machine, least_noise=noise)
        far: Mask = np.abs(np.log(effects.ratio)) > reaches * np.log(effects.high / effects.ratio)
        return far

    return beyond(level, 1), beyond(newest, 2)


def crossing(values: Floats, before: Floats, after: Floats) -> tuple[Ints, Ints]:
    """For each column, the last row at the level `before`, and the first row after that at the level `after`."""
    with np.errstate(all="ignore"):
        gone = (values - before) / (after - before)
    steady = gone.copy()
    medians = np.median([gone[:-2], gone[1:-1], gone[2:]], axis=0)
    steady[1:-1] = np.where(np.isnan(medians), gone[1:-1], medians)
    steady[0], steady[-1] = 0, 1
    rows = np.arange(len(values))[:, None]
    left = np.where(steady < _AT_A_LEVEL, rows, 0).max(axis=0)
    return left, ((steady > 1 - _AT_A_LEVEL) & (rows > left)).argmax(axis=0)
