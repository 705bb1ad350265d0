"""A detected change, placed among its series' runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from stridewatch.analysis.changes import Change
from stridewatch.analysis.measurements.comparison import cost_ratio
from stridewatch.analysis.measurements.history import History
from stridewatch.analysis.measurements.software import describe_changes
from stridewatch.schema.series import SeriesInfo
from stridewatch_service.series.arrays import Ids
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.series.queries import load_series


@dataclass(frozen=True)
class PlacedChange:
    series: SeriesInfo
    change: Change
    ratio: float  # above 1 is worse
    last_good: MainlineRun
    first: MainlineRun
    later_levels: tuple[float, ...]

    @property
    def software_change(self) -> str | None:
        return describe_changes(self.last_good.software, self.first.software)


def place_changes(
    session: Session,
    runs: Sequence[MainlineRun],
    history: History,
    series_ids: Ids,
    changes: Mapping[int, list[Change]],
) -> Iterator[PlacedChange]:
    """`changes` is by column of the history. A series with no direction has none to report."""
    for column, series in zip(changes, load_series(session, series_ids[list(changes)]), strict=True):
        timed = np.flatnonzero(~np.isnan(history.points["value"][:, column]))
        higher = np.array(series.better == "higher")
        for number, change in enumerate(changes[column]):
            ratio = float(cost_ratio(np.array(change.before), np.array(change.after), higher))
            earlier = timed[timed < change.start]
            if series.better != "neither" and not np.isnan(ratio):
                last_good = runs[earlier[-1] if len(earlier) else timed[0]]
                later_levels = tuple(later.after for later in changes[column][number + 1 :])
                yield PlacedChange(series, change, ratio, last_good, runs[change.index], later_levels)
