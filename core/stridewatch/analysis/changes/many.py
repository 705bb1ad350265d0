"""Change points in all the series of a history, which knows their cards and processes."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stridewatch.analysis.changes.single import Change, find_changes
from stridewatch.analysis.changes.stretches import SHORTEST
from stridewatch.analysis.gate.cards import Cards
from stridewatch.analysis.gate.model import fit
from stridewatch.analysis.measurements.arrays import Floats, column_quantile, log_scale
from stridewatch.analysis.measurements.priors import GPU, Machine, prior_noise

if TYPE_CHECKING:  # `detect` starts without pydantic
    from stridewatch.analysis.measurements.history import History

# Thousands of series are looked at again after every run, so a change needs more evidence than in one series.
_CAUTION = 1.4
_OFFSET_RUNS = 10


def detect_many(history: "History", min_change: float = 0.01, *, machine: Machine = GPU) -> dict[int, list[Change]]:
    """The changes of each column that has any, by row. `machine` says how far cards are assumed to differ."""
    points = history.points
    if len(points) < 2 * SHORTEST or not points.size:
        return {}
    cards, levels = Cards([run.card for run in history.runs]), np.ascontiguousarray(points["level"])
    prior = prior_noise(column_quantile(levels[-20:]), np.zeros(levels.shape[1]), machine)
    model = fit(log_scale(levels), cards, points["process"], prior, np.zeros(levels.shape[1], np.intp))
    moved = model.level.max(axis=0) - model.level.min(axis=0) > math.log1p(min_change) / 2
    # Where most runs get a card of their own, a card's effect cannot be learned, and is left in as noise.
    card_effect = model.card_effect * (len(cards) <= len(points) / 2)
    found = {}
    for column in np.flatnonzero(moved).tolist():
        level, offset = levels[:, column].astype(np.float64), model.offsets.added[:, column]
        changes = find_changes(level, min_change, card_effect[cards.of_row, column], _CAUTION)
        if changes := [change for change in changes if not _is_offset(change, offset)]:
            scale = _median_over_level(points["value"][:, column], level)
            found[column] = [replace(c, before=c.before * scale, after=c.after * scale) for c in changes]
    return found


def _is_offset(change: Change, offset: Floats) -> bool:
    """Whether the last few processes happened to add this much to all their cases. Many in a row would not."""
    if len(offset) - change.start >= _OFFSET_RUNS or min(change.before, change.after) <= 0:
        return False
    added = float(offset[change.index :].mean() - offset[: change.start].mean())
    return added / math.log(change.after / change.before) > 0.5


def _median_over_level(values: Floats, levels: Floats) -> float:
    """Changes are found in levels, and told in the medians that people see."""
    usable = (values > 0) & (levels > 0)
    return float(np.median(values[usable] / levels[usable])) if usable.any() else 1.0
