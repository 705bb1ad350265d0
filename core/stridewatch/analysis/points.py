"""A point: one result reduced to the few numbers that history keeps."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray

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

Points = NDArray[np.void]


def absent_points(shape: int | tuple[int, ...]) -> Points:
    return np.full(shape, np.array((np.nan, np.nan, np.nan, 0, ABSENT), POINT))


def summarize(results: Sequence[Result]) -> Points:
    """One point a result, in order."""
    points = absent_points(len(results))
    points["process"] = [result.process for result in results]
    points["status"] = [STATUSES.index(result.status) for result in results]
    for position, result in enumerate(results):
        if result.status == "ok":
            median = np.median(result.samples) * parse_unit(result.unit or "").scale
            points["value"][position] = points["level"][position] = median
    return points
