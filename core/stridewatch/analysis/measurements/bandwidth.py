"""Speed as a share of a plain copy's."""

import numpy as np
from numpy.typing import NDArray

from stridewatch.analysis.measurements.points import Points
from stridewatch.schema.run import Result, Run
from stridewatch.units import TIME


def share_of_copy(run: Run, points: Points) -> NDArray[np.float32]:
    """For each result, the time of a copy of the same bytes over its own time, or NaN."""
    copy_times = np.array([_copy_time(run, result) for result in run.results])
    with np.errstate(all="ignore"):
        shares: NDArray[np.float32] = (copy_times / points["value"]).astype("<f4")
    shares[~np.isfinite(shares)] = np.nan
    return shares


def _copy_time(run: Run, result: Result) -> float:
    if result.canonical_unit != TIME:
        return np.nan
    if result.copy_us is None and result.bytes and run.copy_gbps:
        return result.bytes / run.copy_gbps / 1e3
    return result.copy_us or np.nan
