"""Samples several contenders in turn, so that a change of clocks or load falls on all of them alike."""

import gc
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from stridewatch.schema.base import MAX_NAME
from stridewatch.schema.run import Launch
from stridewatch_runners.measure.timing.stopping import StoppingRule, still_warming
from stridewatch_runners.measure.timing.timer import Contender, Sample, Timer, Work

_MOST_RESTARTS = 3
_MOST_LAUNCHES = 1_000
_ROUND_US = 1e6


@dataclass
class Series:
    """One contender's samples. It is `lost` if the timer could not see all of its launches."""

    samples: list[Sample] = field(default_factory=list)
    lost: bool = False
    restarts: int = 0

    @property
    def times(self) -> list[float]:
        return [sample.time_us for sample in self.samples]

    @property
    def syncs(self) -> int | None:
        counts = [sample.syncs for sample in self.samples if sample.syncs is not None]
        return statistics.median_low(counts) if counts else None

    def add(self, taken: Sequence[Sample | None]) -> None:
        self.samples += [sample for sample in taken if sample is not None]
        counts = {len(sample.work) for sample in self.samples if sample.work is not None}
        self.lost = None in taken or len(counts) > 1
        if self.restarts < _MOST_RESTARTS and still_warming(self.times):
            self.samples, self.restarts = [], self.restarts + 1


def sample(
    contenders: Sequence[Contender], timer: Timer, rule: StoppingRule, on_round: Callable[[], None] = lambda: None
) -> list[Series]:
    series = {contender: Series() for contender in contenders}
    gc.disable()
    try:
        while schedule := interleave({c: _wanted(c, series[c], timer, rule) for c in contenders}):
            on_round()
            taken = timer.take(schedule)
            for contender in set(schedule):
                series[contender].add([s for owner, s in zip(schedule, taken, strict=True) if owner is contender])
    finally:
        gc.enable()
    return list(series.values())


def interleave(counts: Mapping[Contender, int]) -> list[Contender]:
    """Spread each contender's turns evenly over a round."""
    turns = [((turn + 0.5) / count, contender) for contender, count in counts.items() for turn in range(count)]
    return [contender for _, contender in sorted(turns, key=lambda turn: turn[0])]


def median_launches(calls: Sequence[Sequence[Work]]) -> list[Launch]:
    """The launches that most calls made, each with its median time."""
    if not calls:
        return []
    usual = Counter(tuple(work.name for work in call) for call in calls).most_common(1)[0][0]
    columns = list(zip(*(call for call in calls if tuple(work.name for work in call) == usual), strict=True))
    # Where moving the data is all that a call does, that is its job and no overhead.
    return [
        Launch(
            name=column[0].name[:MAX_NAME] or "unnamed",
            kind=column[0].kind,
            time_us=round(statistics.median(work.time_us for work in column), 3),
            layout_copy=column[0].layout_copy and len(columns) > 1,
        )
        for column in columns[:_MOST_LAUNCHES]
    ]


def _wanted(contender: Contender, series: Series, timer: Timer, rule: StoppingRule) -> int:
    if series.lost:
        return 0
    call_us = statistics.median(series.times) if series.samples else contender.estimate_us
    cost_us = max(call_us, contender.host_us or 0) + timer.overhead_us
    # Short rounds keep a slow case from looking like a hang.
    return min(rule.more(series.times, cost_us), max(int(_ROUND_US / cost_us), 1), 500)
