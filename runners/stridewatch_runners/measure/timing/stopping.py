"""When to stop sampling."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_LEAST = 10
_LEAST_WHEN_SLOW = 5
_SLOW_US = 100_000
_DRIFT = 1.03


@dataclass(frozen=True)
class StoppingRule:
    """Sample until the median is known to within `precision`, or `budget_us` is spent, or `fixed` are taken.

    A median that is still three times too loose gets `overtime` times the budget.
    """

    precision: float
    budget_us: float
    most: int = 200
    fixed: int | None = None
    overtime: float = 1.0

    def more(self, samples: Sequence[float], cost_us: float) -> int:
        """How many more samples to take, at this cost each."""
        if self.fixed is not None:
            return max(self.fixed - len(samples), 0)
        least = _LEAST if cost_us < _SLOW_US else _LEAST_WHEN_SLOW
        affordable = min(int(self.budget_us / cost_us), self.most)
        if len(samples) < least:
            return max(least, affordable // 2) - len(samples)
        error = median_error(samples)
        if error > 3 * self.precision:
            affordable = min(int(self.overtime * self.budget_us / cost_us), self.most)
        # A round has a cost of its own, which a handful of samples does not repay.
        if error <= self.precision or affordable - len(samples) < least // 2:
            return 0
        return affordable - len(samples)


def median_error(samples: Sequence[float]) -> float:
    """The median's standard error as a share of it, from the order statistics around it."""
    ordered, middle = sorted(samples), (len(samples) - 1) / 2
    reach = math.sqrt(len(samples))
    low, high = max(math.floor(middle - reach), 0), min(math.ceil(middle + reach), len(samples) - 1)
    median = statistics.median(ordered)
    return (ordered[high] - ordered[low]) / 4 / median if median else 0.0


def still_warming(samples: Sequence[float]) -> bool:
    """Whether the first third were all clearly slower than the last third, as while clocks rise."""
    third = len(samples) // 3
    return third >= 3 and min(samples[:third]) > _DRIFT * max(samples[-third:])
