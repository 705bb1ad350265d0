"""A judged run, and the alerts' cases that it bears on."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from stridewatch.schema.run import Run
from stridewatch.schema.verdict import Finding, Verdict
from stridewatch_service.alerts.models import Alert
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.arrays import RunPoints

LONGEST_RANGE = 2_000  # commits


@dataclass(slots=True)
class TrackedCase:
    """The columns of an alert's case that a run bears on. Thousands of these load far quicker than their rows."""

    alert_id: int
    series_id: int
    kind: str
    before: float | None
    after: float | None
    clear_runs: int
    fixed: bool


@dataclass(slots=True)
class Tracked:
    alert: Alert
    case: TrackedCase


@dataclass(frozen=True)
class Judged:
    row: RunRow
    run: Run
    own: RunPoints
    verdict: Verdict

    @cached_property
    def shown(self) -> dict[tuple[int, str], Finding]:
        """The findings, by series and kind."""
        placed = [(finding.position, finding) for finding in self.verdict.findings if finding.position is not None]
        return {(int(self.own.series_ids[position]), finding.kind): finding for position, finding in placed}

    @cached_property
    def positions(self) -> dict[int, int]:
        return {series_id: position for position, series_id in enumerate(self.own.series_ids.tolist())}

    @property
    def baseline_sha(self) -> str | None:
        return self.verdict.baseline.sha if self.verdict.baseline else None


def by_alert(tracked: list[Tracked]) -> dict[Alert, list[TrackedCase]]:
    cases = defaultdict(list)
    for one in tracked:
        cases[one.alert].append(one.case)
    return cases
