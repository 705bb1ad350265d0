"""Whether a case changed between two commits, from pairs of processes.

The unit is the process: its samples share an offset, so they say little about the next process. Each pair gives one
log ratio, and a trimmed t interval over the pairs is looked at after each count in `LOOKS`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from stridewatch.analysis.gate.assessing import MIN_CHANGE
from stridewatch.analysis.measurements.points import level_of

LOOKS = (4, 8, 12, 16, 24, 32)
FALSE_ALARMS = 0.01  # for a whole comparison, over all its cases and looks
_MISSES = 0.005  # for one case at one look
# In units of the threshold: a change must surely pass the first, and an unchanged case surely stay under the second.
_SURELY_PAST, _SURELY_UNDER = 0.25, 2.0
# However well a few pairs agree, a timer's ticks leave this much: a share of the time, and microseconds.
_LEAST_SPREAD, _LEAST_SPREAD_US = 0.0005, 0.01

Decision = Literal["slower", "faster", "unchanged", "undecided"]


@dataclass(frozen=True)
class Estimate:
    decision: Decision
    ratio: float
    interval: tuple[float, float]


def default_threshold(device: str) -> float:
    """On a CPU the layout of a process's memory alone moves a time by several percent."""
    return 1.1 if device == "cpu" else 1 + MIN_CHANGE


def process_time(samples: Sequence[float]) -> float:
    """The level that the gate compares, so that measuring in pairs asks the same question."""
    return float(level_of(np.sort(np.array([samples], np.float64)))[0])


def estimate_change(base: Sequence[float], head: Sequence[float], threshold: float, cases: int = 1) -> Estimate:
    """`base` and `head` hold a time for each of two or more pairs. `cases` counts those that are compared at once."""
    logs = np.sort(np.log(np.divide(head, base)))
    cut = len(logs) // 8
    kept = logs[cut : len(logs) - cut]
    mean, freedom = float(kept.mean()), len(kept) - 1
    least = math.hypot(_LEAST_SPREAD, _LEAST_SPREAD_US / float(np.median(base)))
    spread = max(float(np.clip(logs, kept[0], kept[-1]).std(ddof=1)), least)
    error = spread * math.sqrt(len(logs) * (len(logs) - 1) / (len(kept) * freedom) / len(logs))

    def reach(chance: float) -> float:
        return -float(stdtrit(freedom, chance)) * error

    size, step = abs(mean), math.log(threshold)
    decision: Decision = "undecided"
    if size >= step and size - reach(FALSE_ALARMS / cases / len(LOOKS)) > _SURELY_PAST * step:
        decision = "slower" if mean > 0 else "faster"
    elif size < step and size + reach(_MISSES) < _SURELY_UNDER * step:
        decision = "unchanged"
    margin = min(reach(0.025), 30)
    return Estimate(decision, math.exp(mean), (math.exp(mean - margin), math.exp(mean + margin)))
