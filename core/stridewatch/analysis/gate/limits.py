"""How far a value must lie from what was expected, before chance no longer explains it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from stridewatch.analysis.measurements.arrays import Floats, Mask
from stridewatch.analysis.measurements.priors import Prior

_FEWEST_SHARED_RUNS = 8
_SHARED_TAILS = 6
_ALWAYS_LARGE = np.log(3)  # no allowance for tails reaches past this
_LEAST_ASSUMED_REACH = 3.6  # standard deviations; an assumed noise is no surer for a run having few cases


@dataclass(frozen=True)
class Uncertainty:
    """The noise of a comparison, for each series. Variances are on the log scale."""

    prior: Prior
    noise: Floats  # learned from history, as a standard deviation
    freedom: Floats
    tails: Floats  # the degrees of freedom of a t distribution with this noise's tails
    runs: Floats  # how many runs the expected level rests on
    extra: Floats  # variance that this run adds: scattered samples, an offset that is hard to tell
    card_usual: Floats  # variance of a card with no run at this level, else 0
    card_worst: Floats

    def limit(self, chance: float, sure: bool) -> Floats:
        """The change that noise passes with this chance: by history or by the prior, whichever says more."""
        prior, reach = self.prior.process, -float(ndtri(chance))
        freedom = np.minimum(self.freedom, self.tails)
        choices, choice = np.unique(np.maximum(freedom, 1), return_inverse=True)
        scale = 1 + 1 / self.runs
        noise = self.typical_noise()
        learned = -stdtrit(choices.astype(np.float64), chance)[choice] * np.sqrt(noise**2 * scale + self.extra)
        reach = max(reach, _LEAST_ASSUMED_REACH) if sure else reach
        assumed = reach * np.maximum(prior.worst if sure else prior.usual, 2 * self.noise) * np.sqrt(scale)
        ceiling = np.maximum(_ALWAYS_LARGE, reach * np.maximum(prior.worst, self.noise) * np.sqrt(scale))
        assumed = np.minimum(assumed, ceiling)
        own = np.where(self.freedom >= 1, np.minimum(learned, assumed), assumed)
        limit: Floats = np.hypot(own, reach * np.sqrt(self.card_worst if sure else self.card_usual))
        return np.maximum(limit, self.prior.least_sure) if sure else limit

    def typical_noise(self) -> Floats:
        """One standard deviation. It leans on the prior at first: a few equal values prove no series still."""
        noise: Floats = np.hypot(self.noise, self.prior.process.usual / np.maximum(self.freedom, 1) ** 1.25)
        return noise


def shared_limit(earlier: Floats, uncertainty: Uncertainty, columns: Mask, chance: float) -> float:
    """The limit for the median change over `columns`, given that median in each `earlier` run."""
    if len(earlier) < _FEWEST_SHARED_RUNS:
        return np.inf
    freedom = min(len(earlier) - 1, max(float(uncertainty.tails[columns].min()), _SHARED_TAILS))
    own = max(-float(stdtrit(freedom, chance) * np.sqrt(np.mean(earlier**2))), 1.5 * float(earlier.max()))
    own = max(own, uncertainty.prior.least_sure)
    return float(np.hypot(own, _LEAST_ASSUMED_REACH * np.sqrt(np.median(uncertainty.card_worst[columns]))))
