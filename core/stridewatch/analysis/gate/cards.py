"""How much slower each card runs each series than the others do."""

from collections.abc import Hashable, Sequence

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, Ints, column_median

_SWEEPS = 3


def numbered(names: Sequence[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)


def card_effects(costs: Floats, cards: Ints) -> Floats:
    """What its card added to each cell. `cards` numbers the card of each cell, and gaps may only lead a column.

    An effect is the median jump at the switches to and from a card, so a step between two of them changes nothing.
    A card that was never left and come back to has none: its one switch may as well be a change of the code.
    """
    effects = np.zeros_like(costs)
    switched = (cards[1:] != cards[:-1]) & ~np.isnan(costs[:-1])
    returning = []
    for card in np.unique(cards[1:][switched]):
        on_card = (cards == card) & ~np.isnan(costs)
        arrives, leaves = switched & on_card[1:], switched & on_card[:-1]
        returns = (arrives & np.logical_or.accumulate(leaves)).any(axis=0)
        if returns.any():
            rows = np.flatnonzero((arrives | leaves).any(axis=1))
            direction = np.select([arrives[rows], leaves[rows]], [1, -1], np.nan).astype(costs.dtype)
            returning.append((on_card & returns, rows, direction))
    for _ in range(_SWEEPS):
        for cells, rows, direction in returning:
            jumps = (costs[rows + 1] - effects[rows + 1]) - (costs[rows] - effects[rows])
            np.add(effects, column_median(jumps * direction), out=effects, where=cells)
    return effects
