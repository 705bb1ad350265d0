"""How noisy the judged run itself was, going by its many cases that did not change."""

from dataclasses import replace

import numpy as np

from stridewatch.analysis.gate.limits import Uncertainty
from stridewatch.analysis.measurements.arrays import Floats
from stridewatch.analysis.measurements.priors import Spread

_UNCHANGED = 3.5  # standard deviations
_FEWEST_CASES = 8
_MOST_CASES = 200
_QUARTILE_TO_SD = 2.22  # of differences between pairs
_WIDEST_ASSUMED = 0.28
_MOSTLY_ASSUMED = 8  # degrees of freedom


def allow_for_scatter(uncertainty: Uncertainty, change: Floats) -> Uncertainty:
    """Widen the noise, learned and assumed, where this run's cases scatter more than it says. Never narrow it."""
    scores = (change / uncertainty.typical_noise())[uncertainty.freedom > 0]
    unchanged = np.minimum(scores[np.abs(scores) < _UNCHANGED] ** 2, 2.5**2)
    restless = max(float(np.sqrt((unchanged.sum() + 5) / (len(unchanged) + 5))), 1.0)

    prior = uncertainty.prior
    assumed = prior.erratic & ~np.isnan(change) & (uncertainty.freedom < _MOSTLY_ASSUMED)
    seen = assumed * _scatter(change[assumed]) / np.sqrt(1 + 1 / uncertainty.runs)
    process = Spread(
        np.maximum(prior.process.usual, np.minimum(seen, _WIDEST_ASSUMED)),
        np.maximum(prior.process.worst, np.minimum(2 * seen, _WIDEST_ASSUMED)),
    )
    return replace(uncertainty, noise=uncertainty.noise * restless, prior=replace(prior, process=process))


def _scatter(changes: Floats) -> float:
    """Rousseeuw and Croux's Qn: a standard deviation that holds up even when half the cases truly changed."""
    if len(changes) < _FEWEST_CASES:
        return 0.0
    sample = changes[:: 1 + len(changes) // _MOST_CASES]
    first, second = np.triu_indices(len(sample), 1)
    return float(np.quantile(np.abs(sample[first] - sample[second]), 0.25)) * _QUARTILE_TO_SD
