"""A point: one result reduced to the few numbers that history keeps."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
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
JUDGED: tuple[Status, ...] = ("ok", "checked", "incorrect", "crashed")
ABSENT = 255
SPIKE = 0.1  # a first measurement this far beyond the later ones gives its level up to them
_ERROR_OF_FENCED = 1.4  # what trimming costs, for normal samples
_MOST_CALLS = 0.85  # the slowest beyond these are put down to interference
_ORDINARY_SKEW = 0.1  # the mean of those calls lies up to this far above the level in an ordinary kernel
_SIGNS = {"lower": 1.0, "higher": -1.0, "neither": np.nan}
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


def signs_of(results: Sequence[Result]) -> Floats:
    """1 where lower is better, -1 where higher is, and NaN where neither is."""
    return np.array([_SIGNS[result.direction] for result in results])


def summarize(results: Sequence[Result]) -> Points:
    """One point a result, in order."""
    points = _points(results, [result.samples for result in results])
    points["process"] = [result.process for result in results]
    points["status"] = [STATUSES.index(result.status) for result in results]
    for position in [position for position, result in enumerate(results) if result.retimes]:
        # As a baseline, a spike would hide the next commit's slowdown. Nearer times are kept, or noise would read low.
        sign = -1 if results[position].direction == "higher" else 1
        again = np.sort(sign * summarize_retimes([results[position]])["level"][:, 0])
        usual = again[(len(again) - 1) // 2]
        if sign * points["level"][position] > usual + SPIKE * abs(usual):
            points["level"][position] = sign * usual
    return points


def summarize_retimes(results: Sequence[Result]) -> Points:
    """A row for each time that results were measured again, with gaps for those that were not."""
    rows = zip_longest(*(result.retimes for result in results), fillvalue=())
    return np.array([_points(results, row) for row in rows], POINT).reshape(-1, len(results))


def _points(results: Sequence[Result], samples: Sequence[Sequence[float]]) -> Points:
    points = absent_points(len(results))
    batches: defaultdict[tuple[int, str, str | None], list[int]] = defaultdict(list)
    for position, (result, own) in enumerate(zip(results, samples, strict=True)):
        if result.status == "ok" and own:
            batches[len(own), result.unit or "", result.better].append(position)
    for (_, unit, _), positions in batches.items():
        sign = -1.0 if results[positions[0]].direction == "higher" else 1.0
        flat = chain.from_iterable([samples[position] for position in positions])
        costs = np.fromiter(flat, np.float64).reshape(len(positions), -1) * (sign * parse_unit(unit).scale)
        costs.sort(axis=1)
        level = level_of(costs)
        points["value"][positions] = sign * _median(costs)
        points["level"][positions] = np.clip(sign * level, -_LARGEST, _LARGEST)
        points["error"][positions] = _relative_error(costs, level)
    return points


def _median(ordered: Floats) -> Floats:
    count = ordered.shape[1]
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


def level_of(ordered: Floats) -> Floats:
    """The level of each row of sorted costs. Making a sample worse never makes it better.

    It is the mean of the best three fifths: interference only ever slows a sample, and a mean moves smoothly where a
    median hops between timer ticks. Where a large minority of calls is far slower, it follows their mean instead.
    """
    count = ordered.shape[1]
    if count < 5:
        return _median(ordered)
    fenced = np.maximum(ordered, ordered[:, 1:2])
    usual, most = (fenced[:, :kept].mean(axis=1) for kept in (round(0.6 * count), int(_MOST_CALLS * count)))
    level: Floats = np.maximum(usual, most - _ORDINARY_SKEW * np.abs(most))
    return level


def _relative_error(ordered: Floats, level: Floats) -> Floats:
    count = ordered.shape[1]
    if count == 1:
        return np.full(len(level), np.nan)
    fenced = np.clip(ordered, ordered[:, int(count > 4), None], ordered[:, -1 - (count + 1) // 4, None])
    size = np.where(level == 0, np.nan, np.abs(level))
    error: Floats = np.minimum(_ERROR_OF_FENCED * fenced.std(axis=1, ddof=1) / count**0.5, size) / size
    return error
