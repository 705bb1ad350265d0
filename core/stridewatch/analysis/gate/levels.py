"""The noise of each series, and since when it has stood at its present level. Gaps may only lead a column."""

import numpy as np

from stridewatch.analysis.measurements.arrays import MAD_TO_SD, Floats, Ints, Mask, column_mean, column_median

PRIOR_RUNS = 5  # the assumed noise counts as much as this many runs of history
_HABIT = 2  # times
# In standard deviations.
OUTLIER = 4.0
_STEP = 3.5


def gaps_first(levels: Floats) -> Ints:
    """An order of each column's rows in which its runs are neighbours, and its newest is the last."""
    return np.argsort(~np.isnan(levels), axis=0, kind="stable")


def learn_noise(costs: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """A standard deviation and its degrees of freedom, from each run's move from the one before.

    A step or an outlier makes one or two large moves, which are left out, so neither hides a later change.
    """
    moves = np.diff(costs, axis=0) / 2**0.5
    prior, moves = prior * _restlessness(moves / prior.astype(costs.dtype)), np.abs(moves)
    rough = np.fmax(column_median(np.vstack([moves * MAD_TO_SD, prior, prior], dtype=costs.dtype)), prior)
    ordinary = moves < OUTLIER * rough
    freedom = ordinary.sum(axis=0) * 2 / 3  # neighbouring moves share a run
    variance = (PRIOR_RUNS * prior**2 + freedom * column_mean(moves**2, ordinary)) / (PRIOR_RUNS + freedom)
    return np.sqrt(variance), PRIOR_RUNS + freedom


def _restlessness(moves: Floats) -> float:
    """How many times noisier than assumed this machine is, at least 1. Its many series tell after a few runs."""
    scatter = MAD_TO_SD * np.abs(moves - column_median(moves.T)[:, None])
    of_runs = column_median(np.pad(scatter, ((0, 0), (0, PRIOR_RUNS)), constant_values=1).T)
    return max(float(np.median(np.append(of_runs, 1))), 1)


def habitual_swing(costs: Floats) -> Floats:
    """The size of move that each series has made both up and down again and again: its spikes, or its second mode."""
    moves = np.sort(np.pad(np.nan_to_num(np.diff(costs, axis=0)), ((_HABIT, _HABIT), (0, 0))), axis=0)
    swing: Floats = np.minimum(moves[-_HABIT], -moves[_HABIT - 1])
    return swing


def lone_outliers(costs: Floats, noise: Floats) -> Mask:
    """The runs that lie far to one side of both their neighbours."""
    moves = np.diff(costs, axis=0) / noise.astype(costs.dtype)
    lone = np.zeros(costs.shape, bool)
    lone[1:-1] = (np.minimum(moves[:-1], -moves[1:]) > OUTLIER) | (np.maximum(moves[:-1], -moves[1:]) < -OUTLIER)
    return lone


def since_last_step(costs: Floats, usable: Mask, noise: Floats, step: float = _STEP) -> Mask:
    """The usable runs at the present level: cut at the likeliest step and keep the newer side, until none is left."""
    current, columns = usable.copy(), np.arange(costs.shape[1])
    while len(columns):
        values, inside = costs[:, columns], current[:, columns]
        excess = np.cumsum(np.where(inside, values - column_mean(values, inside), 0), axis=0)
        older = np.cumsum(inside, axis=0, dtype=costs.dtype)
        newer = older[-1] - older
        strength = np.where(newer > 0, excess**2 * older[-1] / np.maximum(older * newer, 1), 0)
        stepped = strength.max(axis=0) > (step * noise[columns]) ** 2
        columns, last_older = columns[stepped], strength.argmax(axis=0)[stepped]
        current[:, columns] &= np.arange(len(costs))[:, None] > last_older
    return current
