"""A series on the log scale, and robust summaries of its stretches."""

import math
from dataclasses import dataclass

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats

SHORTEST = 3  # points; anything shorter is an outlier
_MOST_POINTS = 256  # a longer stretch is sampled evenly, which keeps the time linear
_NEARBY = 14
_FAR_LAG = 5
_MOST_CORRELATION = 0.7
_TAIL = 0.07
_RANGE_TO_SD = 2.95  # between the quantiles at `_TAIL`
_DIFFERENCE_TO_SD = 2.33  # of the 90th percentile of differences


@dataclass(frozen=True, slots=True)
class Stretch:
    length: int
    ordered: Floats
    level: float
    spread: float  # a standard deviation, from a range wide enough to take in a second mode


class Series:
    """`smallest` is the least change of interest, on the same scale as `values`."""

    def __init__(self, values: Floats, smallest: float) -> None:
        self.values, self.smallest = values, smallest
        self.finest_noise = max(smallest / 20, 1e-9)
        self._differences = np.abs(np.diff(values))
        self.wander = _wander(values)
        self._stretches: dict[tuple[int, int], Stretch] = {}

    def __len__(self) -> int:
        return len(self.values)

    def stretch(self, start: int, end: int) -> Stretch:
        if (start, end) not in self._stretches:
            ordered = self.values[start : end : 1 + (end - start - 1) // _MOST_POINTS].copy()
            ordered.sort()
            count = len(ordered)
            level = (ordered.item((count - 1) // 2) + ordered.item(count // 2)) / 2
            tail = max(int(count * _TAIL + 0.5), int(count > 4))
            spread = (ordered.item(-1 - tail) - ordered.item(tail)) / _RANGE_TO_SD
            self._stretches[start, end] = Stretch(end - start, ordered, level, max(spread, self.finest_noise))
        return self._stretches[start, end]

    def noise_near(self, at: int) -> float:
        """From a high quantile of the differences around a point, so that hops between two modes count."""
        sizes: list[float] = sorted(self._differences[max(at - 1 - _NEARBY, 0) : at + _NEARBY].tolist())
        # Leave room above it for the step itself and the two sides of an outlier.
        rank = min(int((len(sizes) - 2) * 0.9), max(len(sizes) - 4, (len(sizes) + 1) // 2))
        return sizes[rank] / _DIFFERENCE_TO_SD * (1 + 6 / len(sizes))


def _wander(values: Floats) -> float:
    """How many times less certain a mean is, because neighbours are more alike than points further apart."""
    if len(values) < 4 * _FAR_LAG:
        return 1.0
    near, far = (_usual_move(values[lag:] - values[:-lag]) for lag in (1, _FAR_LAG))
    correlation = min(max(1 - (near / far) ** 2, 0), _MOST_CORRELATION) if far > near else 0
    return math.sqrt((1 + correlation) / (1 - correlation))


def _usual_move(moves: Floats) -> float:
    """Steps are trimmed away, and a steady creep is taken out."""
    middle = np.sort(moves)[len(moves) // 2]
    return float(np.sort(np.abs(moves - middle))[: len(moves) * 2 // 3].mean())
