"""All that is known about a run, in the forms that the kinds of finding share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stridewatch.analysis.findings.costs import judged_metrics
from stridewatch.analysis.findings.families import Membership, membership_of
from stridewatch.analysis.gate.assessing import MIN_CHANGE, Assessment, Subject, assess
from stridewatch.analysis.measurements.arrays import Floats, Mask, last_row
from stridewatch.analysis.measurements.history import Baseline
from stridewatch.analysis.measurements.points import (
    JUDGED,
    STATUSES,
    Points,
    absent_points,
    has_status,
    signs_of,
    summarize_retimes,
)
from stridewatch.analysis.measurements.priors import SHARED_CARD, machine_of
from stridewatch.analysis.measurements.software import describe_changes
from stridewatch.patterns import parse_pattern
from stridewatch.schema.case import Case
from stridewatch.schema.metrics import METRICS
from stridewatch.schema.rules import Rule
from stridewatch.schema.run import Run, Status
from stridewatch.schema.verdict import Finding, Kind
from stridewatch.units import TIME
from stridewatch.wording import quote

PEERS = frozenset({"torch", "torch_compile"})
_METRIC_RUNS = 4  # how far back a metric is looked for, where the last run did not measure it
_METRICS_AT_ONCE = 2_000  # results, which bounds the memory


@dataclass(frozen=True)
class Evidence:
    """Arrays have an entry for each result of the run."""

    run: Run
    points: Points
    baseline: Baseline | None
    rules: Sequence[Rule]

    @cached_property
    def units(self) -> list[str]:
        return [result.canonical_unit for result in self.run.results]

    @cached_property
    def memberships(self) -> list[Membership]:
        return [membership_of(result.case) for result in self.run.results]

    @cached_property
    def measures(self) -> list[tuple[str, str, float]]:
        """What two results must share to be compared: timer, unit and direction."""
        usual = self.run.timer
        timers = [result.timer or usual for result in self.run.results]
        few: dict[tuple[str, str, float], tuple[str, str, float]] = {}
        return [few.setdefault(each, each) for each in zip(timers, self.units, self.sign.tolist(), strict=True)]

    @cached_property
    def sign(self) -> Floats:
        """Which way the run says is better."""
        return signs_of(self.run.results)

    @cached_property
    def earlier_sign(self) -> Floats:
        """Which way the last run to measure each case said. Where none did, the run's own word stands."""
        sign = self.sign.copy()
        if self.baseline and self.baseline.history.runs:
            rows = last_row(has_status(self.baseline.history.points, "ok"))
            for row in np.unique(rows[rows >= 0]).tolist():
                if read := self.baseline.history.runs[row].signs:
                    sign[rows == row] = read(np.flatnonzero(rows == row).tolist())
        return sign

    @cached_property
    def turned(self) -> Mask:
        """The measured results whose direction is not the baseline's."""
        differs: Mask = np.nan_to_num(self.sign) != np.nan_to_num(self.earlier_sign)
        return differs & has_status(self.points, "ok")

    @cached_property
    def judged_sign(self) -> Floats:
        """A move from the baseline is for the worse if the run's direction or the baseline's says so."""
        rose = self.points["value"] >= self._last("ok")["value"]
        return np.where(rose, np.fmax(self.sign, self.earlier_sign), np.fmin(self.sign, self.earlier_sign))

    @cached_property
    def rankable(self) -> Mask:
        """The results that can be set against others of the same run."""
        rankable: Mask = (self.points["value"] > 0) & ~np.isnan(self.sign)
        return rankable

    @cached_property
    def earlier(self) -> Points:
        """Each case's last outcome up to the baseline. A run that left it out says nothing of it."""
        return self._last(*JUDGED)

    @cached_property
    def last_reached(self) -> Points:
        """The same, but a skip is an outcome too."""
        return self._last(*STATUSES)

    def _last(self, *statuses: Status) -> Points:
        if self.baseline is None or not self.baseline.history.runs:
            return absent_points(len(self.points))
        points = self.baseline.history.points
        rows = last_row(has_status(points, *statuses))
        return points[rows, np.arange(len(rows))]

    @cached_property
    def was_right(self) -> Mask:
        return has_status(self.earlier, "ok", "checked")

    @cached_property
    def _had(self) -> dict[tuple[Kind, str, str | None], Finding]:
        return {(old.kind, old.case.id, old.metric): old for old in self.baseline.findings} if self.baseline else {}

    def had(self, kind: Kind, position: int, metric: str | None = None) -> Finding | None:
        """The baseline's finding on a result's case. It may have no facts but its `faults`, `cause` and `detail`."""
        return self._had.get((kind, self.run.results[position].case.id, metric))

    def earlier_metrics(self, positions: Sequence[int], most: int = 1) -> list[list[Mapping[str, float]]]:
        """For each result, its metrics in the last `most` runs in which it was right, oldest first."""
        found: list[list[Mapping[str, float]]] = [[] for _ in positions]
        if self.baseline is None or not positions:
            return found
        history, columns = self.baseline.history, np.array(positions)
        right = has_status(history.points[:, columns], "ok", "checked")
        wanted = right & (np.cumsum(right[::-1], axis=0)[::-1] <= most)
        for row in np.flatnonzero(wanted.any(axis=1)).tolist():
            if read := history.runs[row].metrics:
                places = np.flatnonzero(wanted[row])
                for place, metrics in zip(places.tolist(), read(columns[places].tolist()), strict=True):
                    found[place].append(metrics)
        return found

    @cached_property
    def metric_pairs(self) -> dict[str, Floats]:
        """For each metric, a row a result: its value and the last one from when it was right, or two NaNs."""
        results = self.run.results
        pairs = defaultdict[str, Floats](lambda: np.full((len(results), 2), np.nan))
        for start in range(0, len(results), _METRICS_AT_ONCE):
            having = [
                at for at, result in enumerate(results[start : start + _METRICS_AT_ONCE], start) if result.metrics
            ]
            earlier = {at: rows for at, rows in zip(having, self.earlier_metrics(having), strict=True) if rows}
            lacking = [at for at, rows in earlier.items() if not results[at].metrics.keys() <= rows[0].keys()]
            earlier.update(zip(lacking, self.earlier_metrics(lacking, _METRIC_RUNS), strict=True))
            for position, rows in earlier.items():
                for name, value in judged_metrics(results[position]):
                    if seen := [row[name] for row in rows if name in row]:
                        pairs[name][position] = value, seen[-1]
        return {name: pairs[name] for name in METRICS if name in pairs}

    def is_astray(self, case: Case) -> bool:
        """Whether its history is all elsewhere, so that it is not new, and yet nothing says how it did here."""
        return self.baseline is not None and any(case.id in other.cases for other in self.baseline.elsewhere)

    def is_peer(self, case: Case) -> bool:
        """Whether it is there to be compared with, and not the project's own."""
        return case.impl in self._peers

    @cached_property
    def references(self) -> set[str]:
        """The run's, and the baseline's."""
        last = self.baseline.history.runs[-1:] if self.baseline else []
        return {self.run.reference, *(each.reference for each in last if each.reference)}

    @cached_property
    def _peers(self) -> frozenset[str]:
        """An impl that the baseline had as the project's own stays so, though the run makes it the reference."""
        if self.baseline and len(self.references) > 1:
            had = [self.run.results[at].case for at in np.flatnonzero(has_status(self.earlier, *JUDGED))]
            if any(case.impl == self.run.reference for case in (*had, *self.baseline.absent)):
                return PEERS | (self.references - {self.run.reference})
        return PEERS | self.references

    @cached_property
    def assessment(self) -> Assessment | None:
        if self.baseline is None or not self.baseline.history.runs:
            return None
        thresholds = np.full(len(self.points), 1 + MIN_CHANGE)
        if self.rules:
            thresholds[:] = [self.threshold("regression", result.case, 1 + MIN_CHANGE) for result in self.run.results]
        timed = np.array([unit == TIME for unit in self.units])
        history = replace(self.baseline.history, points=self._comparable(self.baseline.history.points))
        subject = Subject(
            points=self._comparable(self.points),
            retimes=self._comparable(summarize_retimes(self.run.results)),
            card=self.run.device.uuid,
            machine=machine_of(self.run),
            sign=self.judged_sign,
            timed=timed,
            min_change=np.log(thresholds),
            shared=np.array([SHARED_CARD in result.warnings for result in self.run.results]),
        )
        return assess(history, subject, self.baseline.ref.relation != "by_time")

    def _comparable(self, points: Points) -> Points:
        """A level leans to the better samples, so where the direction has turned the median stands in for it."""
        if self.turned.any():
            points = points.copy()
            points["level"] = np.where(self.turned, points["value"], points["level"])
        return points

    @property
    def baseline_sha(self) -> str | None:
        return self.baseline.ref.sha if self.baseline else None

    @cached_property
    def software_changes(self) -> str | None:
        if self.baseline is None or not self.baseline.history.runs:
            return None
        return describe_changes(self.baseline.history.runs[-1].software, self.run.software)

    def threshold(self, kind: Kind, case: Case, default: float) -> float:
        for rule in reversed(self.rules):
            if rule.threshold and (rule.kind or "regression") == kind and parse_pattern(rule.pattern).matches(case):
                return rule.threshold
        return default

    def finding(self, kind: Kind, position: int, **facts: Any) -> Finding:
        result = self.run.results[position]
        return Finding(kind=kind, case=result.case, position=position, reproduce=result.reproduce, **facts)

    def as_reported(self, kind: Kind, position: int, **facts: Any) -> Finding:
        """A finding that passes on what the runner said of a result."""
        result = self.run.results[position]
        said = {"cause": result.cause, "faults": result.faults, "detail": quote(result.message)}
        return self.finding(kind, position, **said, **facts)
