"""Operations down the columns of a matrix whose gaps are NaN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

MAD_TO_SD = 1.4826


def column_median(matrix: Floats) -> Floats:
    """NaN for an empty column. numpy's `nanmedian` is many times slower."""
    ordered = np.sort(matrix.T, axis=1)
    series, last = np.arange(len(ordered)), np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    median: Floats = ordered[series, last // 2] / 2 + ordered[series, (last + 1) // 2] / 2
    return median


def column_mean(matrix: Floats, mask: Mask) -> Floats:
    """Each column's mean over `mask`, or 0 where that is empty."""
    mean: Floats = np.where(mask, matrix, 0).sum(axis=0) / np.maximum(mask.sum(axis=0, dtype=matrix.dtype), 1)
    return mean


def last_row(mask: Mask) -> Ints:
    """Each column's last true row, or -1."""
    return np.where(mask.any(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0), -1)


def linear_size(matrix: Floats) -> Floats:
    """NaN, or for a column that reaches 0 and so has no logs, its median magnitude, zeros aside."""
    size, linear = np.full(matrix.shape[1], np.nan), (matrix <= 0).any(axis=0)
    some = matrix[:, linear]
    size[linear] = np.nan_to_num(column_median(np.where(some == 0, np.nan, np.abs(some))), nan=1)
    return size


def log_scale(values: Floats, size: Floats) -> Floats:
    """Values on a scale where 0.01 is about 1%: logs, or shares of a column's `linear_size`."""
    linear = ~np.isnan(size)
    with np.errstate(all="ignore"):
        scaled: Floats = np.log(np.maximum(values, np.finfo(values.dtype).tiny))
        scaled[..., linear] = np.clip(values[..., linear] / size[linear], -1e6, 1e6)
    return scaled
