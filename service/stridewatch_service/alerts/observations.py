"""What the runs of the default branch show, read back from their summaries and verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import msgspec
from sqlalchemy import bindparam, func, select, tuple_
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.points import STATUSES, has_status
from stridewatch.scope import asks_for, contains
from stridewatch_service.alerts.lines import Line
from stridewatch_service.commits.queries import ancestor_edges
from stridewatch_service.database.bulk import fetch_binary
from stridewatch_service.database.packing import unpack
from stridewatch_service.runs.content import load_results
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.arrays import RunPoints
from stridewatch_service.series.models import Series
from stridewatch_service.series.queries import load_series
from stridewatch_service.verdicts.models import VerdictRow

Place = tuple[datetime, int]  # sorts as runs do
Key = tuple[int, str, str]  # a series, a kind of finding and a metric

SLOW_CALLS = "slow_calls"  # stands for a metric where the median hides a regression
_MOST_RUNS, _MOST_RESULTS = 1_000, 2_000_000  # that are looked back at, while the stream's verdicts wait
_RESULTS_A_FETCH = 20_000
_MOST_EDGES = 2_000
_WHOLE_BEFORE, _MOST_BEFORE = 3, 240  # runs; the first is as many as it takes to tell that a trouble is over

_PLACE = tuple_(RunRow.ordered_at, RunRow.id)
_JUDGED = (
    select(RunRow)
    .join(VerdictRow, VerdictRow.run_id == RunRow.id)
    .where(RunRow.stream_id == bindparam("stream"), RunRow.mainline)
    .order_by(RunRow.ordered_at.desc(), RunRow.id.desc())
    .limit(bindparam("most"))
)
_FROM = _JUDGED.where(tuple_(bindparam("time"), bindparam("run")) <= _PLACE)
_BEFORE = _JUDGED.where(tuple_(bindparam("time"), bindparam("run")) > _PLACE)
_OBSERVED = """
    SELECT run_id, data, series_ids, points, roster_id
    FROM verdicts JOIN summaries USING (run_id) JOIN rosters ON rosters.id = roster_id WHERE run_id = ANY(%s)
"""


class _Case(msgspec.Struct, gc=False):
    impl: str


class Sign(msgspec.Struct, gc=False):
    """The few facts of a stored finding that say whether a trouble lasts."""

    kind: str
    case: _Case
    position: int | None = None
    metric: str | None = None
    cause: str | None = None
    ratio: float | None = None
    values: tuple[float, float] | None = None
    faults: tuple[str, ...] = ()
    known: bool = False


class _Baseline(msgspec.Struct):
    sha: str | None = None


class _Verdict(msgspec.Struct):
    findings: list[Sign] = []
    baseline: _Baseline | None = None
    confirming: bool = False


_read_verdict = msgspec.json.Decoder(_Verdict).decode


def place_of(row: RunRow) -> Place:
    return row.ordered_at, row.id


def metric_of(metric: str | None, cause: str | None) -> str:
    return metric or (SLOW_CALLS if cause == SLOW_CALLS else "")


def longest_window(row: RunRow) -> int:
    return min(_MOST_RUNS, _MOST_RESULTS // row.result_count)


def runs_from(session: Session, stream_id: int, first: RunRow | None, most: int) -> list[RunRow]:
    """The last judged runs of history, oldest first, back to the place of `first`."""
    if first is None:
        return list(session.scalars(_JUDGED, {"stream": stream_id, "most": most}))[::-1]
    return list(session.scalars(_FROM, {"stream": stream_id, "most": most, "time": first.ordered_at, "run": first.id}))[
        ::-1
    ]


def runs_of_line(session: Session, line: Line, most: int) -> list[RunRow]:
    runs = [row for stream_id in line.streams for row in runs_from(session, stream_id, None, most)]
    return sorted(runs, key=place_of)[-most:]


def runs_before(session: Session, row: RunRow, later: Sequence[RunRow]) -> list[RunRow]:
    """Enough of the runs before one, oldest first, to count how long each case of the `later` ones has been well."""
    for most in (_WHOLE_BEFORE, _MOST_BEFORE):
        earlier = list(
            session.scalars(_BEFORE, {"stream": row.stream_id, "most": most, "time": row.ordered_at, "run": row.id})
        )
        whole = [count for count, each in enumerate(earlier, 1) if all(contains(each, one) for one in later)]
        if len(whole) >= _WHOLE_BEFORE:
            return earlier[: whole[_WHOLE_BEFORE - 1]][::-1]
        if len(earlier) < most:
            break
    return earlier[::-1]


@dataclass(frozen=True)
class Observation:
    session: Session
    line: Line
    row: RunRow
    stored: RunPoints
    verdict: _Verdict

    @property
    def baseline_sha(self) -> str | None:
        return self.verdict.baseline.sha if self.verdict.baseline else None

    @cached_property
    def statuses(self) -> dict[int, str]:
        """By series."""
        return dict(
            zip(self._series_ids, map(STATUSES.__getitem__, self.stored.points["status"].tolist()), strict=True)
        )

    def judged_and_skipped(self) -> tuple[list[int], list[int]]:
        """Its series."""
        skipped = has_status(self.stored.points, "skipped")
        return self.stored.series_ids[~skipped].tolist(), self.stored.series_ids[skipped].tolist()

    @cached_property
    def signs(self) -> dict[Key, Sign]:
        return {
            (self._series_ids[sign.position], sign.kind, metric_of(sign.metric, sign.cause)): sign
            for sign in self.verdict.findings
            if sign.position is not None and sign.kind != "missing"
        }

    def levels(self, keys: Iterable[Key]) -> dict[Key, float]:
        """The value that each of these regressions is about, where the run has it."""
        timed = [key for key in keys if self.statuses.get(key[0]) == "ok"]
        if not timed:
            return {}
        positions = dict(zip(self._series_ids, range(len(self._series_ids)), strict=True))
        columns = {"": self.stored.points["value"], SLOW_CALLS: self.stored.points["level"]}
        levels = {key: float(columns[key[2]][positions[key[0]]]) for key in timed if key[2] in columns}
        if others := [key for key in timed if key[2] not in columns]:
            results = zip(
                others, load_results(self.session, self.row, [positions[key[0]] for key in others]), strict=True
            )
            levels |= {key: result.metrics[key[2]] for key, result in results if key[2] in result.metrics}
        return levels

    @cached_property
    def ancestors(self) -> set[str]:
        return {parent for _, parent in ancestor_edges(self.session, self.row.project_id, [self.row.sha], _MOST_EDGES)}

    def has_fallen(self, key: Key) -> bool:
        """Whether a regression is a fall. The finding knows best, since a series' direction may change."""
        now, before = self.signs[key].values or (0, 0)
        return not key[2] and (now < before if now != before else key[0] in self._higher_is_better)

    @cached_property
    def _higher_is_better(self) -> set[int]:
        of_stream = Series.stream_id.in_(self.line.streams), Series.better == "higher"
        return set(self.session.scalars(select(Series.id).where(*of_stream)))

    def dropped(self, last_had_by: dict[int, RunRow]) -> dict[int, bool]:
        """Those of some series that this run lacks though it was asked for them, and whether the case went too.

        A case changes its series when it falls back on another timer, or has no unit because it is wrong.
        """
        covered = {row: contains(self.row, row) for row in set(last_had_by.values())}
        lacking = [key for key, row in last_had_by.items() if covered[row] and key not in self.statuses]
        if not lacking:
            return {}
        series = [
            one for one in load_series(self.session, lacking) if asks_for(self.row, one.case, last_had_by[one.id])
        ]
        cases = select(Series.id, Series.case_id).where(Series.stream_id.in_(self.line.streams))
        cases = cases.where(Series.case_id == func.any([one.case.id for one in series]))
        present = {case_id for key, case_id in self.session.execute(cases) if key in self.statuses}
        return {one.id: one.case.id not in present for one in series}

    @cached_property
    def _series_ids(self) -> list[int]:
        return list(self.stored.series_ids.tolist())


def observe(session: Session, line: Line, runs: Sequence[RunRow]) -> Iterator[Observation]:
    """A few at a time, so that a long window costs time and not memory."""
    step = 1 + _RESULTS_A_FETCH // max((row.result_count for row in runs), default=1)
    for some in (runs[start : start + step] for start in range(0, len(runs), step)):
        found = {key: rest for key, *rest in fetch_binary(session, _OBSERVED, [row.id for row in some])}
        for row in some:
            if row.id in found:
                verdict, *stored = found[row.id]
                points = line.as_now(RunPoints.read(*stored))
                yield Observation(session, line, row, points, _read_verdict(unpack(verdict)))
