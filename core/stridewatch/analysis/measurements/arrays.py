"""Operations down the columns of a matrix whose gaps are NaN."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

MAD_TO_SD = 1.4826


def column_quantile(matrix: Floats, share: float = 0.5) -> Floats:
    """Each column's quantile, rounded down to a value that it holds. NaN for an empty column."""
    ordered = np.sort(matrix.T, axis=1)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    picked: Floats = ordered[np.arange(len(ordered)), (np.maximum(counts - 1, 0) * share).astype(np.intp)]
    return picked


def column_mean(matrix: Floats, mask: Mask) -> Floats:
    """Each column's mean over `mask`, or 0 where that is empty."""
    mean: Floats = np.where(mask, matrix, 0).sum(axis=0) / np.maximum(mask.sum(axis=0, dtype=matrix.dtype), 1)
    return mean


def preceding(matrix: Floats) -> Floats:
    """For each cell, the nearest value above it that is not a gap."""
    before = np.full_like(matrix, np.nan)
    before[1:] = matrix[:-1]
    gaps = np.isnan(before)
    for row in np.flatnonzero(gaps[1:].any(axis=1)) + 1:
        np.copyto(before[row], before[row - 1], where=gaps[row])
    return before


def following(matrix: Floats) -> Floats:
    """For each cell, the nearest value below it that is not a gap."""
    return preceding(matrix[::-1])[::-1]


def running_sum(matrix: Floats) -> Floats:
    """`cumsum` down the columns. numpy's own walks one column at a time, which is slow on a wide matrix."""
    if matrix.shape[1] < 250:
        return np.cumsum(matrix, axis=0)
    total = matrix.copy()
    for above, row in pairwise(total):
        row += above
    return total


def last_row(mask: Mask) -> Ints:
    """Each column's last true row, or -1."""
    return np.where(mask.any(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0), -1)


def usual_size(matrix: Floats) -> Floats:
    """Each column's median magnitude, zeros aside. 1 where there is none."""
    size = column_quantile(np.where(matrix == 0, np.nan, np.abs(matrix)))
    return np.where(np.isnan(size), 1, size)


def log_scale(matrix: Floats) -> Floats:
    """Values on a scale where 0.01 is about 1%: logs, or shares of the usual size in a column that reaches 0."""
    linear = (matrix <= 0).any(axis=0)
    with np.errstate(all="ignore"):
        scaled: Floats = np.log(matrix)
        if linear.any():
            scaled[:, linear] = np.clip(matrix[:, linear] / usual_size(matrix[:, linear]), -1e6, 1e6)
    return scaled
