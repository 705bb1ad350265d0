"""Cut many series at once into stretches of one level, without mistaking a card or an outlier for a step."""

from dataclasses import dataclass

import numpy as np

from stridewatch.analysis.gate.cards import Cards
from stridewatch.analysis.measurements.arrays import (
    MAD_TO_SD,
    Floats,
    Ints,
    Mask,
    column_quantile,
    following,
    preceding,
    running_sum,
)
from stridewatch.analysis.measurements.priors import Prior

# In standard deviations.
_OUTLIER = 5.0
_JUMP = 8.0
_STEP = 5.0

_FINEST_NOISE = 0.001
_FEWEST_SWITCHES = 4
_MOST_ROUNDS = 12


@dataclass(frozen=True)
class Segments:
    """`cuts` marks the first row of each stretch but the first. `kept` marks values that are no lone outlier."""

    cuts: Mask
    kept: Mask
    rough_noise: Floats


def find_segments(costs: Floats, cards: Cards, prior: Prior, cuts: Mask) -> Segments:
    """Add to the given `cuts`."""
    by_card = costs[cards.order]
    card_before = preceding(by_card)
    noise = _rough_noise(by_card - card_before, prior.process.worst).astype(costs.dtype)
    lone = _stands_out(costs, preceding(costs), following(costs), noise)
    if len(cards) > 1:
        lone[cards.order] &= _stands_out(by_card, card_before, following(by_card), noise, at_ends=True)
    kept = ~np.isnan(costs) & ~lone
    jumps, switched = _jumps(np.where(kept, costs, np.nan), cards)
    card_spread = _card_spread(jumps, switched, prior.card.worst).astype(costs.dtype)
    # These need no averaging, and splitting alone would miss a short stretch between two long ones.
    cuts = cuts | (jumps > _JUMP * np.where(switched, np.hypot(noise, card_spread), noise))
    _split(np.where(kept, costs, 0), kept, cards, noise, card_spread, cuts)
    return Segments(cuts, kept, noise)


def _rough_noise(differences: Floats, assumed: Floats) -> Floats:
    """From neighbours on one card, so no step inflates it. Two assumed differences steady a short history."""
    sizes = np.abs(differences) * (MAD_TO_SD / 2**0.5)
    return np.fmax(column_quantile(np.vstack([sizes, assumed, assumed], dtype=sizes.dtype)), _FINEST_NOISE)


def _stands_out(costs: Floats, before: Floats, after: Floats, noise: Floats, at_ends: bool = False) -> Mask:
    low, high = (np.fmin, np.fmax) if at_ends else (np.minimum, np.maximum)
    lone: Mask = (costs - high(before, after) > _OUTLIER * noise) | (low(before, after) - costs > _OUTLIER * noise)
    return lone


def _jumps(costs: Floats, cards: Cards) -> tuple[Floats, Mask]:
    """How far each value lies from the one before, and whether that one ran on another card."""
    numbers = cards.of_row[:, None].astype(costs.dtype) + 0 * costs
    return np.abs(costs - preceding(costs)), np.abs(preceding(numbers) - numbers) > 0


def _card_spread(jumps: Floats, switched: Mask, assumed: Floats) -> Floats:
    """Machines that differ by more than was assumed show it at each switch. Changes of code come at only a few."""
    wide = np.flatnonzero((switched & (jumps > 3 * assumed)).sum(axis=0) >= _FEWEST_SWITCHES)
    spread = assumed.copy()
    spread[wide] = np.fmax(column_quantile(np.where(switched[:, wide], jumps[:, wide], np.nan), 0.9) / 2, assumed[wide])
    return spread


def _split(costs: Floats, kept: Mask, cards: Cards, noise: Floats, card_spread: Floats, cuts: Mask) -> None:
    """Binary segmentation. Each round tests every open stretch of every series."""
    rows = np.arange(len(costs))[:, None]
    columns, starts = np.nonzero((cuts | (rows == 0)).T)
    ends = np.where(np.roll(starts, -1) == 0, len(costs), np.roll(starts, -1))
    for _ in range(_MOST_ROUNDS):
        inside = kept.take(columns, axis=1) & (rows >= starts) & (rows < ends)
        shrinkage = (noise / card_spread)[columns] ** 2
        at, strength = _best_split(costs.take(columns, axis=1), inside, cards, shrinkage)
        found = strength > (_STEP * noise[columns]) ** 2
        if not found.any():
            return
        columns, starts, ends, at = columns[found], starts[found], ends[found], at[found]
        cuts[at, columns] = True
        columns, starts, ends = np.tile(columns, 2), np.concatenate([starts, at]), np.concatenate([at, ends])


def _best_split(costs: Floats, inside: Mask, cards: Cards, shrinkage: Floats) -> tuple[Ints, Floats]:
    """The first row after each column's likeliest step, and the sum of squares that it explains.

    This is generalised least squares with a random effect a card, whose terms are all running sums. A step that
    one card saw from both sides is weighed against the noise; one at a change of card, against the cards' spread.
    """
    weight = inside.astype(costs.dtype)
    counts, totals = cards.sums(weight), cards.sums(costs * weight)
    share = 1 / (counts + shrinkage)
    information = np.maximum((counts * share).sum(axis=0), 1e-9)
    mean = (totals * share).sum(axis=0) / information
    expected = mean + (totals - counts * mean) * share
    excess = running_sum((costs - expected[cards.of_row]) * weight)
    shares = share[cards.of_row] * weight
    variance = running_sum(weight - (2 * cards.running_sums(weight) - 1) * shares)
    variance -= running_sum(shares) ** 2 * (shrinkage / information)
    strength = np.zeros_like(costs)
    strength[1:] = excess[:-1] ** 2 / np.maximum(variance[:-1], 1e-3) * weight[1:]
    at = strength.argmax(axis=0)
    return at, strength[at, np.arange(len(at))]
