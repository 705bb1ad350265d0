"""The offset that a process adds to all its cases: one common factor, with a learned loading for each series."""

from dataclasses import dataclass

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Ints, Mask

_FEWEST_RUNS = 8
# In standard deviations.
_AGREES = 4.0
_PLAUSIBLE = 4.0
_UNEXPLAINED = 0.25  # of the offset: now and then a process moves a few of its cases and not the rest


@dataclass(frozen=True)
class Offsets:
    """`added` is what the offsets added to each cell, judged from the other series. `spread` is the noise left."""

    added: Floats
    loading: Floats
    spread: Floats

    def of_run(self, deviation: Floats, process: Ints) -> tuple[Floats, Floats]:
        """What the offset added to each result of a new run, and the variance of that beyond the usual."""
        added, variance = np.zeros(len(deviation)), np.zeros(len(deviation))
        precision = (self.loading / self.spread) ** 2
        usual = 1 / (1 + precision.sum() - precision)
        for number in np.unique(process):
            members = np.flatnonzero((process == number) & ~np.isnan(deviation) & (self.loading > 0))
            if len(members):
                loading = self.loading[members]
                offset, uncertainty = _robust_offset(deviation[members] / loading, precision[members])
                added[members] = offset * loading
                variance[members] = (np.maximum(uncertainty - usual[members], 0) + _UNEXPLAINED**2) * loading**2
        return added, variance


def fit_offsets(residual: Floats, present: Mask, process: Ints, freedom: Floats) -> Offsets:
    """`residual` is 0 where it is not `present`. Offsets are scaled to a variance of 1."""
    squares = np.einsum("rc,rc->c", residual, residual)
    freedom = np.maximum(freedom, 1).astype(residual.dtype)
    total = np.maximum(np.sqrt(squares / freedom), 1e-6)
    usable = (freedom >= _FEWEST_RUNS) & (total > 1e-6)
    loading, spread, added = usable * total / 2, total, np.zeros_like(residual)
    for _ in range(2 if usable.sum() > 2 else 0):
        others = _offset_of_others(residual, present, process, loading, spread)
        power = np.maximum(np.einsum("rc,rc->c", others, others), 1e-12)
        slope = np.einsum("rc,rc->c", others, residual) / power
        explained = slope**2 * power
        # A series that barely follows the others keeps its whole noise, rather than a fit to chance.
        slope *= usable & (slope > 0) & (explained * (freedom - 1) > 4 * (squares - explained))
        added = others * slope
        loading = slope * np.sqrt(power / freedom)
        spread = np.sqrt(np.maximum(total**2 - loading**2, (total / 10) ** 2))
    return Offsets(added, loading * added.any(axis=0), spread)


def _offset_of_others(residual: Floats, present: Mask, process: Ints, loading: Floats, spread: Floats) -> Floats:
    votes, precision = residual * (loading / spread**2), present * (loading / spread) ** 2
    offset: Floats = (_by_process(votes, process) - votes) / (1 + _by_process(precision, process) - precision)
    return offset * present


def _by_process(matrix: Floats, process: Ints) -> Floats:
    """For each cell, the sum over the cells that the same process timed."""
    mixed = np.flatnonzero((process != process[:, :1]).any(axis=1))
    sums = np.repeat(matrix.sum(axis=1, keepdims=True), matrix.shape[1], axis=1)
    for row in mixed:
        sums[row] = np.bincount(process[row], matrix[row])[process[row]]
    return sums


def _robust_offset(votes: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """For each voter, the offset that the others agree on, and its variance. Changed cases are outvoted."""
    order = np.argsort(votes)
    running = np.cumsum(precision[order])
    centre = votes[order[np.searchsorted(running, running[-1] / 2)]]
    weight = precision * ((votes - centre) ** 2 * precision < _AGREES**2)
    # No process was ever this far off, so the code itself moved every case.
    if abs(centre) > _PLAUSIBLE:
        weight = np.zeros_like(weight)
    total = 1 + weight.sum() - weight
    return ((weight * votes).sum() - weight * votes) / total, 1 / total
