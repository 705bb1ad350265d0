"""A point: one result reduced to the few numbers that history keeps."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from stridewatch.analysis.measurements.arrays import Floats
from stridewatch.schema.run import Result, Status
from stridewatch.units import parse_unit

# The service stores arrays of this type, so a change to it or to STATUSES needs a migration.
POINT = np.dtype(
    [
        ("value", "<f8"),  # the median, in the canonical unit; NaN unless the status is `ok`
        ("level", "<f4"),  # the estimate of location that the gate compares
        ("error", "<f4"),  # the standard error of `level` from this run's samples, relative to it; NaN if unknown
        ("process", "<u2"),
        ("status", "u1"),  # an index into STATUSES, or ABSENT
    ]
)
STATUSES: tuple[Status, ...] = get_args(Status)
ABSENT = 255
_ERROR_OF_FENCED = 1.4  # what trimming costs, for normal samples
_LARGEST = float(np.finfo(np.float32).max)

Points = NDArray[np.void]


def absent_points(shape: int | tuple[int, ...]) -> Points:
    # Filling with whole records as bytes is many times quicker than field by field.
    absent = np.array((np.nan, np.nan, np.nan, 0, ABSENT), POINT).view(f"V{POINT.itemsize}")
    return np.full(shape, absent).view(POINT)


def has_status(points: Points, *statuses: Status) -> NDArray[np.bool_]:
    wanted = np.zeros(ABSENT + 1, bool)
    wanted[[STATUSES.index(status) for status in statuses]] = True
    having: NDArray[np.bool_] = wanted[points["status"]]
    return having


def summarize(results: Sequence[Result]) -> Points:
    """One point a result, in order."""
    points = absent_points(len(results))
    points["process"] = [result.process for result in results]
    points["status"] = [STATUSES.index(result.status) for result in results]
    batches: defaultdict[tuple[int, str, str | None], list[int]] = defaultdict(list)
    for position, result in enumerate(results):
        if result.status == "ok":
            batches[len(result.samples), result.unit or "", result.better].append(position)
    for (_, unit, _), positions in batches.items():
        sign = -1.0 if results[positions[0]].direction == "higher" else 1.0
        samples = chain.from_iterable([results[position].samples for position in positions])
        costs = np.fromiter(samples, np.float64).reshape(len(positions), -1) * (sign * parse_unit(unit).scale)
        costs.sort(axis=1)
        level, error = _trimmed_mean(costs)
        points["value"][positions] = sign * _median(costs)
        points["level"][positions] = np.clip(sign * level, -_LARGEST, _LARGEST)
        points["error"][positions] = error
    return points


def _median(ordered: Floats) -> Floats:
    count = ordered.shape[1]
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


def _trimmed_mean(ordered: Floats) -> tuple[Floats, Floats]:
    """The mean of the best three fifths, and its relative standard error.

    Interference only ever slows a sample, and a mean moves smoothly where a median hops between timer ticks.
    """
    count, median = ordered.shape[1], _median(ordered)
    if count == 1:
        return median, np.full(len(median), np.nan)
    quartiles = ordered[:, -1 - count // 4] - ordered[:, count // 4]
    fenced = np.clip(ordered, (median - 3 * quartiles)[:, None], ordered[:, -1 - (count + 1) // 4, None])
    level = fenced[:, : round(0.6 * count)].mean(axis=1) if count > 4 else median
    error = _ERROR_OF_FENCED * fenced.std(axis=1, ddof=1) / count**0.5
    size = np.where(level == 0, np.nan, np.abs(level))
    return level, np.minimum(error, size) / size
