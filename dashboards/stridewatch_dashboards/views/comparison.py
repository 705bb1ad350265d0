"""Two sheets, or two impls of one, case by case."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from stridewatch.analysis.measurements.comparison import compare_points
from stridewatch_dashboards.views.sheet import Sheet
from stridewatch_dashboards.views.tables import Column

_WRONG = ("incorrect", "crashed")
_RANKS = {"broken": 0, "worse": 1, "better": 1, "mended": 2, "changed": 3, "same": 4, "untimed": 5}


class Pair(NamedTuple):
    """One case on both sides. `ratio` is the head's cost over the base's, between `low` and `high`."""

    base: int
    head: int
    ratio: float
    low: float
    high: float
    outcome: str


@dataclass(frozen=True)
class Comparison:
    base: Sheet
    head: Sheet
    pairs: list[Pair]
    unmatched: int

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(pair.outcome for pair in self.pairs)

    @property
    def typical(self) -> float | None:
        ratios = [pair.ratio for pair in self.pairs if pair.outcome in ("worse", "better", "same")]
        return geometric_mean(ratios) if ratios else None

    def columns(self) -> list[Column[Pair]]:
        entries = self.head.entries
        return [
            Column("op", "Case", lambda pair: entries[pair.head].op),
            Column("impl", "", lambda pair: entries[pair.head].impl),
            Column("params", "", lambda pair: entries[pair.head].params.words),
            Column("base", "Base", lambda pair: self.base.values[pair.base], numeric=True),
            Column("head", "Head", lambda pair: self.head.values[pair.head], numeric=True),
            Column("unit", "", lambda pair: entries[pair.head].unit),
            Column("ratio", "Change", lambda pair: pair.ratio, numeric=True),
            Column("low", "95% interval", lambda pair: pair.low, numeric=True),
            Column("high", "", lambda pair: pair.high),
            Column("outcome", "", lambda pair: pair.outcome),
        ]


def compare_sheets(base: Sheet, head: Sheet, base_impl: str, head_impl: str, pattern: str) -> Comparison:
    """With no impls named, each impl meets itself. Broken cases come first, then changes beyond noise, by size."""
    wanted = [at for at in head.catalog.search(pattern) if head_impl in ("", head.entries[at].impl)]
    if base.catalog is head.catalog and base_impl == head_impl:
        theirs, ours = wanted, wanted
    else:
        places = {(entry.impl, entry.task): at for at, entry in enumerate(base.entries)}
        rivals = {at: places.get((base_impl or head.entries[at].impl, head.entries[at].task)) for at in wanted}
        theirs = [rival for rival in rivals.values() if rival is not None]
        ours = [at for at, rival in rivals.items() if rival is not None]
    machine = max(base.machine, head.machine, key=lambda one: one.process)
    effects = compare_points(
        base.points[theirs], head.points[ours], head.catalog.higher_is_better[ours], machine=machine
    )
    numbers = (np.asarray(array).tolist() for array in (effects.ratio, effects.low, effects.high))
    pairs = [
        Pair(
            was,
            now,
            ratio,
            low,
            high,
            _outcome(base.statuses[was], head.statuses[now], low, high, head.entries[now].better),
        )
        for was, now, ratio, low, high in zip(theirs, ours, *numbers, strict=True)
    ]
    pairs.sort(key=lambda pair: (_RANKS[pair.outcome], -abs(math.log(pair.ratio)) if pair.ratio > 0 else 0))
    return Comparison(base, head, pairs, len(wanted) - len(pairs))


def _outcome(was: str, now: str, low: float, high: float, better: str) -> str:
    if (was in _WRONG) != (now in _WRONG):
        return "broken" if now in _WRONG else "untimed" if now == "skipped" else "mended"
    if was != "ok" or now != "ok":
        return "untimed"
    if low <= 1 <= high:
        return "same"
    if better == "neither" or math.isnan(low):
        return "changed"
    return "worse" if low > 1 else "better"


@dataclass(frozen=True)
class Ruler:
    """Places ratios on a bar from 0 to 100, on a log scale with 1 in the middle."""

    reach: float

    @classmethod
    def around(cls, pairs: list[Pair]) -> "Ruler":
        ends = [abs(math.log(end)) for pair in pairs for end in (pair.low, pair.high) if 0 < end < math.inf]
        return cls(max([math.log(1.05), *ends]))

    def place(self, ratio: float) -> float:
        return round(50 + 48 * max(-1, min(1, math.log(max(ratio, 1e-300)) / self.reach)), 1)
