"""Change points in all the series of a history, which knows their cards."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stridewatch.analysis.changes.single import Change, Tuning, find_changes
from stridewatch.analysis.changes.steps import SHORTEST
from stridewatch.analysis.gate.cards import card_effects, numbered
from stridewatch.analysis.gate.levels import gaps_first, learn_noise, lone_outliers, since_last_step
from stridewatch.analysis.measurements.arrays import Floats, Ints, linear_size, log_scale
from stridewatch.analysis.measurements.priors import GPU, WORST_CARD, Machine, prior_noise

if TYPE_CHECKING:  # `detect` starts without pydantic
    from stridewatch.analysis.measurements.history import History

# In standard errors. Thousands of series are looked at again after every run, so chance makes many a smaller step.
_CLEAR_STEP = 6.0
_NEAR = 5  # runs; a small step is placed no better than this


def detect_many(history: "History", min_change: float = 0.01, *, machine: Machine = GPU) -> dict[int, list[Change]]:
    """The changes of each column that has any, by row. `machine` says how noisy a series is assumed to be."""
    points = history.points
    if len(points) < 2 * SHORTEST or not points.size:
        return {}
    rows, cards = gaps_first(points["level"]), numbered([run.card for run in history.runs])
    levels = np.take_along_axis(points["level"], rows, axis=0)
    costs = log_scale(levels, linear_size(levels))
    effects = card_effects(costs, cards[rows])
    costs -= effects
    noise, _ = learn_noise(costs, prior_noise(levels[-1], np.zeros(levels.shape[1]), machine))
    # The gate's quick test picks out the few series that are worth the segmenter's time.
    usable = ~np.isnan(costs) & ~lone_outliers(costs, noise)
    found, handovers = {}, _handovers(cards)
    for column in np.flatnonzero((since_last_step(costs, usable, noise, _CLEAR_STEP) != usable).any(axis=0)).tolist():
        level, effect = points["level"][:, column].astype(np.float64), np.zeros(len(points))
        effect[rows[:, column]] = effects[:, column]
        changes = find_changes(level, min_change, Tuning(), effect)
        if changes := [change for change in changes if not _is_another_card(change, handovers)]:
            scale = _median_over_level(points["value"][:, column], level)
            found[column] = [replace(c, before=c.before * scale, after=c.after * scale) for c in changes]
    return found


def _handovers(cards: Ints) -> list[int]:
    """The rows from which no earlier card is used again, after several runs on one. No card saw both sides of these."""
    switches = (np.flatnonzero(np.diff(cards)) + 1).tolist()
    return [
        row
        for row in switches
        if row > 1 and cards[row - 2] == cards[row - 1] and cards[:row].max() < cards[row:].min()
    ]


def _is_another_card(change: Change, handovers: list[int]) -> bool:
    small = abs(change.after - change.before) < WORST_CARD * abs(change.before)
    return small and any(abs(change.index - row) <= _NEAR for row in handovers)


def _median_over_level(values: Floats, levels: Floats) -> float:
    """Changes are found in levels, and told in the medians that people see."""
    usable = (values > 0) & (levels > 0)
    return float(np.median(values[usable] / levels[usable])) if usable.any() else 1.0
