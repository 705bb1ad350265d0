"""The offset that a process adds to all its cases. Everything here is in standard deviations of each series."""

import numpy as np

from stridewatch.analysis.gate.levels import OUTLIER, PRIOR_RUNS
from stridewatch.analysis.measurements.arrays import Floats, Ints, column_median

_PLAUSIBLE = 3.0


def fit_offsets(moves: Floats) -> tuple[Floats, Floats]:
    """How each series' moves between runs follow the median one, and the share of its noise that this leaves."""
    ordinary = np.abs(moves) < OUTLIER
    moves = np.where(ordinary, moves, np.nan)
    offsets, moves = np.where(ordinary, column_median(moves.T)[:, None], 0), np.nan_to_num(moves)
    loading = np.maximum((moves * offsets).sum(axis=0), 0) / ((offsets**2).sum(axis=0) + 1)
    left, whole = (PRIOR_RUNS + (each**2).sum(axis=0) for each in (moves - loading * offsets, moves))
    return loading, np.sqrt(left / whole)


def offsets_of(scores: Floats, process: Ints) -> Floats:
    """For each result, the median score in its process. NaN where it is so large that the code moved."""
    offsets = np.zeros(len(scores))
    for number in np.unique(process):
        members = process == number
        offsets[members] = column_median(scores[members, None])
    return np.where(np.abs(offsets) < _PLAUSIBLE, offsets, np.nan)
