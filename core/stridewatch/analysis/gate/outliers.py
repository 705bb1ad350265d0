"""What history has done before without any change of level: spikes, and hops between two modes."""

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Ints, Mask, following, preceding

# As shares of the change that is judged.
_AS_HIGH = 0.75
_BACK_DOWN = 0.35
_FAR_HIGHER = 3.0

# In standard deviations.
_SPIKE = 4.0
_FAR_OUT = 10.0

_MOST_SPIKES = 200
_FEWEST_STRUCK_RUNS = 3


def count_rises(history: Floats, change: Floats, columns: Mask) -> Ints:
    """How often each chosen series went from its level to about `change` above it."""
    share = history[:, columns] / change[columns]
    state = np.where((share > _AS_HIGH) & (share < _FAR_HIGHER), 1.0, np.where(share < _BACK_DOWN, 0.0, np.nan))
    rises = np.zeros(len(change), np.intp)
    rises[columns] = ((state == 1) & (preceding(state) == 0)).sum(axis=0)
    return rises


def like_earlier_spikes(history: Floats, noise: Floats, change: Floats, columns: Mask) -> Mask:
    """Which chosen changes look like the spikes that have struck series on this machine out of the blue.

    Only a series' worst spike counts, so one flaky case blinds no other.
    """
    alike = np.zeros(len(change), bool)
    if not columns.any():
        return alike
    spikes = np.fmax(history - np.maximum(preceding(history), following(history)), 0)
    size, row = spikes.max(axis=0), spikes.argmax(axis=0)
    most_at_once = (spikes > _SPIKE * noise).sum(axis=1).max()
    struck = np.flatnonzero(size > _SPIKE * noise)
    struck = struck[np.argsort(-size[struck])[:_MOST_SPIKES]]
    share = size[struck] / change[columns, None]
    as_rare = (size / noise)[struck] > _AS_HIGH * np.minimum(change / noise, _FAR_OUT)[columns, None]
    covers = (share > _AS_HIGH) & (share < 2 * _FAR_HIGHER) & as_rare
    runs = sum(covers[:, row[struck] == each].any(axis=1) for each in np.unique(row[struck]))
    alike[columns] = runs >= _FEWEST_STRUCK_RUNS
    # More at once than spikes ever came is no accident.
    return alike if alike.sum() <= 2 * most_at_once + 1 else np.zeros_like(alike)
