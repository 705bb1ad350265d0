"""The ratio of one set of results to another: two runs, two impls or two GPU models."""

from dataclasses import dataclass

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Mask
from stridewatch.analysis.measurements.points import Points
from stridewatch.analysis.measurements.priors import GPU, Machine, prior_noise

_Z95 = 1.96
_LARGEST_RATIO = 1e30


@dataclass(frozen=True)
class Effects:
    """A ratio above 1 is worse; `low` and `high` bound its 95% interval. NaN where there is no ratio."""

    ratio: Floats
    low: Floats
    high: Floats


def compare_points(
    base: Points, head: Points, higher_is_better: Mask, *, machine: Machine = GPU, least_noise: Floats | float = 0
) -> Effects:
    """Compare aligned points. Pass `priors.machine_of(run)` for timings that are not a GPU's own."""
    higher_is_better = np.asarray(higher_is_better, bool)
    ratio = cost_ratio(base["value"], head["value"], higher_is_better)
    base_noise, head_noise = (
        np.maximum(prior_noise(points["value"], points["error"], machine, ~higher_is_better), least_noise)
        for points in (base, head)
    )
    reach = np.exp(_Z95 * np.hypot(base_noise, head_noise))
    return Effects(ratio, ratio / reach, ratio * reach)


def cost_ratio(before: Floats, after: Floats, higher_is_better: Mask) -> Floats:
    """How many times worse `after` is. NaN where just one is 0, or where the signs differ."""
    with np.errstate(all="ignore"):
        ratio = np.where(higher_is_better != (before < 0), before / after, after / before)
    usable = (ratio > 1 / _LARGEST_RATIO) & (ratio < _LARGEST_RATIO)
    return np.where(before == after, 1.0, np.where(usable, ratio, np.nan))
