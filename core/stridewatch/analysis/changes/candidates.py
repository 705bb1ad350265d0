"""Places where a step may be, from windows of every size. Generous: merging weeds them out."""

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Ints

_FIRST_WINDOW = 3
_GROWTH = 3
_NOISE_BLOCK = 32
_STANDS_OUT = 3.0  # standard errors


def despike(values: Floats) -> Floats:
    """The median of each value and its two neighbours. It removes lone outliers, and moves no step."""
    before, after = np.append(values[2], values[:-1]), np.append(values[1:], values[-3])
    return np.maximum(np.minimum(before, after), np.minimum(np.maximum(before, after), values))


def find_candidates(values: Floats, smallest: float) -> list[int]:
    count = len(values)
    sums = np.append(0, np.cumsum(despike(values) - values[0]))
    at, noise = np.arange(1, count), _local_noise(values)
    found: set[int] = set()
    window = _FIRST_WINDOW
    while window == _FIRST_WINDOW or window < count:
        start, end = np.maximum(at - window, 0), np.minimum(at + window, count)
        shift = np.abs((sums[end] - sums[1:-1]) / (end - at) - (sums[1:-1] - sums[start]) / (at - start))
        strength = shift / np.sqrt(1 / (end - at) + 1 / (at - start))
        peaks = _peaks(strength, window)
        found.update(at[peaks[(strength[peaks] > _STANDS_OUT * noise[peaks]) & (shift[peaks] > smallest)]].tolist())
        window *= _GROWTH
    return sorted(found)


def _local_noise(values: Floats) -> Floats:
    """A standard deviation for each gap between values, from the differences in its block."""
    sizes = np.abs(np.diff(values))
    width = min(_NOISE_BLOCK, len(sizes))
    blocks = np.append(sizes[: len(sizes) // width * width], sizes[-width:]).reshape(-1, width)
    return np.repeat(np.sort(blocks, axis=1)[:, (width - 1) // 2], width)[: len(sizes)]


def _peaks(strength: Floats, window: int) -> Ints:
    """The top of each block of half a window, unless a neighbouring block has a higher one close by."""
    width = (window + 1) // 2
    blocks = np.append(strength, np.full(-len(strength) % width, -1)).reshape(-1, width)
    tops = blocks.argmax(axis=1) + width * np.arange(len(blocks))
    close, rising = np.diff(tops) < window, np.diff(strength[tops]) > 0
    beaten = np.append(close & rising, False) | np.append(False, close & ~rising)
    peaks: Ints = tops[~beaten]
    return peaks
