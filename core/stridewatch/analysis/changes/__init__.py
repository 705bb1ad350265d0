"""Change points over history."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stridewatch.analysis.arrays import column_quantile, log_scale
from stridewatch.analysis.cards import Cards
from stridewatch.analysis.model import fit
from stridewatch.analysis.past import History, PastRun
from stridewatch.analysis.points import absent_points
from stridewatch.analysis.priors import prior_noise


@dataclass(frozen=True)
class Change:
    """`index` is the first point after it. A creep began at `start`; for a step that is `index`."""

    index: int
    before: float
    after: float
    kind: Literal["step", "creep"]
    start: int


def detect(values: ArrayLike, min_change: float = 0.01) -> list[Change]:
    points = absent_points((np.size(values), 1))
    points["value"][:, 0] = points["level"][:, 0] = values
    return detect_many(History([PastRun(None, None)] * len(points), points, np.zeros(1, np.intp)), min_change).get(
        0, []
    )


def detect_many(history: History, min_change: float = 0.01) -> dict[int, list[Change]]:
    points, found = history.points, {}
    if len(points) < 4:
        return {}
    prior = prior_noise(column_quantile(points["level"]), column_quantile(points["error"]))
    cards = Cards([run.card for run in history.runs])
    model = fit(log_scale(points["level"]), cards, points["process"], prior, history.since * 0)
    for column in np.flatnonzero(model.stretch[-1]).tolist():
        rows = np.flatnonzero(model.kept[:, column])
        parts = [p for p in np.split(rows, np.flatnonzero(np.diff(model.stretch[rows, column])) + 1) if len(p) >= 3]
        levels = [float(np.median(points["value"][part, column])) for part in parts]
        changes = [
            Change(int(part[0]), before, after, "step", int(part[0]))
            for part, before, after in zip(parts[1:], levels, levels[1:], strict=False)
            if abs(after - before) > min_change * abs(before)
        ]
        if changes:
            found[column] = changes
    return found
