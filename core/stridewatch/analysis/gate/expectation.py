"""What each series should read in the next run, on a given card."""

from dataclasses import dataclass

import numpy as np

from stridewatch.analysis.gate.limits import Uncertainty
from stridewatch.analysis.gate.model import Model
from stridewatch.analysis.measurements.arrays import Floats, Mask, column_mean, last_row
from stridewatch.analysis.measurements.priors import Prior

_TAILS = np.array([np.inf, 6, 4])  # by whether heavy tails are assumed, seen, or both
_MANY_CARDS = 12  # past this many, the spread of the cards that were seen takes over from the assumed one


@dataclass(frozen=True)
class Expectation:
    level: Floats
    uncertainty: Uncertainty
    rows: Mask  # the runs that the level rests on
    new_card: Mask  # the card has no run since the last change
    history: Floats  # each earlier cost less `level`, as this card would have read it with no offset


def expect(model: Model, prior: Prior, card: str | None) -> Expectation:
    number, used = model.cards.numbers.get(card), model.card_runs > 0
    own_rows = model.kept & (model.cards.of_row == number)[:, None]
    new_card = ~(model.current & own_rows).any(axis=0)
    rows = model.current & (new_card | own_rows)
    average = column_mean(model.card_effect, used)
    effect = average if number is None else np.where(used[number], model.card_effect[number], average)
    level = column_mean(model.level, model.current)

    cards = np.maximum(used.sum(axis=0), 1)
    seen = column_mean((model.card_effect - average) ** 2, used) * (cards + 1) / np.maximum(cards - 1, 1)
    assumed = np.minimum(_MANY_CARDS / cards, 1)
    usual, worst = (new_card * np.maximum(seen, assumed * spread**2) for spread in (prior.card.usual, prior.card.worst))
    runs = np.maximum(rows.sum(axis=0), 1).astype(np.float64)
    tails = _TAILS[prior.erratic + int(model.heavy_tails)]
    uncertainty = Uncertainty(prior, model.noise, model.freedom, tails, runs, np.zeros(len(runs)), usual, worst)

    # A change that landed just as a card came into use was fitted as that card's effect. Count it as a change too.
    first_rows = np.array([card_rows[0] for card_rows in model.cards.rows])[:, None]
    unanchored = np.where(own_rows.any(axis=0), first_rows > last_row(own_rows), model.card_runs <= 2)
    doubted = unanchored * (model.card_effect - effect)
    history = model.residual - model.offsets.added + (model.level - level) + doubted[model.cards.of_row]
    return Expectation(level + effect, uncertainty, rows, new_card, history)
