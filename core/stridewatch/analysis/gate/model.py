"""The noise model: cost = the level of its stretch + the effect of its card + its process's offset + noise."""

from dataclasses import dataclass

import numpy as np

from stridewatch.analysis.gate.cards import Cards
from stridewatch.analysis.gate.offsets import Offsets, fit_offsets
from stridewatch.analysis.gate.segments import find_segments
from stridewatch.analysis.measurements.arrays import Floats, Ints, Mask, last_row, running_sum
from stridewatch.analysis.measurements.priors import Prior

_SWEEPS = 8
_FAR_OUT = 3.5  # standard deviations
_HEAVY_SHARE = 0.002
_CLIP = 5.0  # standard deviations; an outlier counts towards the noise as if it lay here
_OWN_NOISE_AFTER = 15  # runs since the last change, from which earlier ones no longer count towards the noise


@dataclass(frozen=True)
class Model:
    """Matrices have a row a run and a column a series, but `card_effect` and `card_runs` a row a card."""

    cards: Cards
    kept: Mask  # neither a gap nor a lone outlier
    stretch: Floats  # counts up at each change
    current: Mask  # kept, and since the last change
    level: Floats
    card_effect: Floats
    card_runs: Floats
    residual: Floats  # what level and card leave; NaN in a gap
    offsets: Offsets
    noise: Floats  # what the offset leaves too, as a standard deviation
    freedom: Floats  # the degrees of freedom of `noise`
    heavy_tails: bool  # far more values lie far out than normal noise would put there


def fit(costs: Floats, cards: Cards, process: Ints, prior: Prior, since: Ints) -> Model:
    """`costs` are on a log scale. A new level starts at each series' row `since`, whatever the values say."""
    rows, columns = np.arange(len(costs))[:, None], np.arange(costs.shape[1])
    segments = find_segments(costs, cards, prior, (rows == since) & (rows > 0))
    kept, present = segments.kept, ~np.isnan(costs)
    stretch = running_sum(segments.cuts.astype(costs.dtype))
    last_stretch = stretch[last_row(kept), columns]
    current = kept & (stretch == last_stretch)
    level, card_effect, card_runs = _levels(np.where(kept, costs, 0), kept, stretch, cards)
    residual = costs - level - card_effect[cards.of_row]

    reach = _CLIP * segments.rough_noise
    clipped = np.where(present, np.clip(residual, -reach, reach), 0)
    freedom = present.sum(axis=0) - np.count_nonzero(card_runs, axis=0) - last_stretch
    offsets = fit_offsets(clipped, present, process, freedom)

    own_freedom = current.sum(axis=0) - np.count_nonzero(card_runs, axis=0)
    settled = (own_freedom >= _OWN_NOISE_AFTER) & (last_stretch > 0)
    left = (clipped - offsets.added) * (~settled | (stretch == last_stretch))
    freedom = np.maximum(np.where(settled, own_freedom, freedom) - (offsets.loading > 0), 0)
    noise = np.sqrt(np.einsum("rc,rc->c", left, left) / np.maximum(freedom, 1))
    heavy = any(
        _common(cells, freedom) for cells in (np.abs(left) > _FAR_OUT * np.maximum(noise, 1e-4), present & ~kept)
    )
    return Model(cards, kept, stretch, current, level, card_effect, card_runs, residual, offsets, noise, freedom, heavy)


def _common(outliers: Mask, freedom: Floats) -> bool:
    """Two a series count at most, so that one flaky case does not speak for the machine."""
    return bool(np.minimum(outliers.sum(axis=0), 2).sum() > 4 + _HEAVY_SHARE * freedom.sum())


def _levels(costs: Floats, kept: Mask, stretch: Floats, cards: Cards) -> tuple[Floats, Floats, Floats]:
    """Each cell's level, and each card's effect and count of runs. `costs` is 0 where it is not `kept`."""
    weight = kept.astype(costs.dtype)
    runs, totals = cards.sums(weight), cards.sums(costs)
    mean = totals.sum(axis=0) / np.maximum(runs.sum(axis=0), 1)
    level, effect = np.tile(mean, (len(costs), 1)), (totals - runs * mean) / np.maximum(runs, 1)
    if len(changed := np.flatnonzero(stretch[-1])):
        level[:, changed], effect[:, changed] = _backfit(
            costs[:, changed], weight[:, changed], stretch[:, changed], cards
        )
    return level, effect, runs


def _backfit(costs: Floats, weight: Floats, stretch: Floats, cards: Cards) -> tuple[Floats, Floats]:
    """Fit levels and card effects in turn, over the totals of each stretch on each card."""
    sizes = stretch[-1].astype(np.intp) + 1
    firsts, series = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    number = stretch.astype(np.intp) + firsts
    cell = (number * len(cards) + cards.of_row[:, None]).ravel()
    runs, totals = (
        np.bincount(cell, matrix.ravel(), len(series) * len(cards)).reshape(len(series), -1)
        for matrix in (weight, costs)
    )
    stretch_runs, card_runs = np.maximum(runs.sum(axis=1), 1), np.maximum(np.add.reduceat(runs, firsts), 1)
    effect = np.zeros((len(sizes), len(cards)))
    for _ in range(_SWEEPS if len(cards) > 1 else 1):
        level = (totals - runs * effect[series]).sum(axis=1) / stretch_runs
        effect = np.add.reduceat(totals - runs * level[:, None], firsts) / card_runs
    return level[number], effect.T
