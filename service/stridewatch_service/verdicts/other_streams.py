"""History that follows a run's cases from other suites, as when a file is renamed, split or merged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sqlalchemy import bindparam, exists, select
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.arrays import Floats, Mask, last_row
from stridewatch.analysis.measurements.history import Baseline, History
from stridewatch.analysis.measurements.points import ABSENT, Points, absent_points
from stridewatch.schema.case import Case
from stridewatch.schema.run import Run
from stridewatch.scope import contains, is_merged, is_renamed
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.series.arrays import ID, RunPoints
from stridewatch_service.verdicts.baselines import HISTORY_RUNS, Lineage, corrected, find_lineage, fork_point, has_heirs
from stridewatch_service.verdicts.elsewhere import with_elsewhere
from stridewatch_service.verdicts.history import (
    absent_cases,
    dropped_cases,
    earlier_run,
    last_findings,
    reference_to,
)
from stridewatch_service.verdicts.matches import MOST_STREAMS, Match, find_matches, match_points, widened

_ENOUGH_RUNS = 20  # of a case's own history
_FEWEST_RUNS = 4  # of each stream, where many suites are merged
_WITH_HISTORY = select(Stream).where(
    Stream.project_id == bindparam("project"), exists().where(RunRow.stream_id == Stream.id, RunRow.mainline)
)


@dataclass(frozen=True)
class _Source:
    """What a stream that can be compared has measured of a match's cases: a row a run, oldest first."""

    match: Match
    lineage: Lineage
    points: Points

    @cached_property
    def columns(self) -> list[int]:
        return list(self.match.series)

    @cached_property
    def last_times(self) -> Floats:
        return _last_times(self.lineage, self.points)


def with_other_streams(
    session: Session, row: RunRow, run: Run, own: RunPoints, lineage: Lineage | None, baseline: Baseline | None
) -> tuple[Lineage | None, Baseline | None]:
    """`baseline` is that of `lineage`, the run's own, which is given up if the suite has had another name since.

    A case stays with its own suite while that has it. Otherwise it is judged by the suite that measured it last.
    """
    points = baseline.history.points if baseline else absent_points((0, len(run.results)))
    seen, stale = points["status"] != ABSENT, np.zeros(len(run.results), bool)
    if bequeathed := bool(lineage and has_heirs(session, row, lineage)):
        stale = seen.any(axis=0)
    elif lineage:
        stale = dropped_cases(session, lineage.runs[::-1], points, own.series_ids, run)
    guessed = bool(lineage and lineage.relation == "by_time" and fork_point(row))
    if not len(sparse := np.flatnonzero(stale | guessed | (seen.sum(axis=0) < _ENOUGH_RUNS))):
        return lineage, baseline
    streams = {stream.id: stream for stream in session.scalars(_WITH_HISTORY, {"project": row.project_id})}
    if streams.keys() <= {row.stream_id} and (lineage is None or seen.any(axis=0).all()):
        return lineage, baseline
    alike, unlike = find_matches(session, row, run, own, streams, sparse.tolist())
    sources, beside = list(_sources(session, row, run, lineage, alike)), lineage
    # Where the default branch took the same new name after the fork, the old one has the fork point's runs.
    at_fork = [source for source in sources if guessed and not corrected(lineage, source.lineage)]
    if 2 * np.isfinite(_newest(at_fork, run)).sum() > len(run.results):
        sources, lineage, baseline = at_fork, None, None
    if lineage and baseline and (moved := stale & (_newest(sources, run) > _last_times(lineage, points))).any():
        if bequeathed and 2 * moved.sum() > stale.sum():
            sources.append(_Source(Match(row.stream, None, dict(enumerate(own.series_ids.tolist()))), lineage, points))
            lineage = baseline = None
        else:
            baseline = _without(baseline, run, moved)
    if sources:
        baseline = _followed(session, run, sources, lineage, baseline)
    # The default branch may start a stream.
    unlike = [match for match in unlike if not row.mainline or match.stream.id == row.stream_id]
    return lineage, with_elsewhere(session, row, run, unlike, beside, baseline)


def _sources(session: Session, row: RunRow, run: Run, own: Lineage | None, matches: list[Match]) -> Iterator[_Source]:
    asked = np.zeros(len(run.results), int)
    for match in matches:
        columns = list(match.series)
        if asked[columns].min() < MOST_STREAMS and (
            found := corrected(find_lineage(session, row, match.stream.id), own)
        ):
            asked[columns] += 1
            yield _Source(match, found, match_points(session, match, found, run))


def _times(lineage: Lineage) -> Floats:
    return np.array([each.ordered_at.timestamp() for each in reversed(lineage.runs)])


def _last_times(lineage: Lineage, points: Points) -> Floats:
    last = last_row(points["status"] != ABSENT)
    return np.where(last >= 0, _times(lineage)[last], -np.inf)


def _first_times(lineage: Lineage, points: Points) -> Floats:
    seen = points["status"] != ABSENT
    return np.where(seen.any(axis=0), _times(lineage)[seen.argmax(axis=0)], np.inf)


def _newest(sources: list[_Source], run: Run) -> Floats:
    """When each of the run's cases was last measured in any of them."""
    newest = np.full(len(run.results), -np.inf)
    for source in sources:
        np.maximum.at(newest, source.columns, source.last_times)
    return newest


def _without(baseline: Baseline, run: Run, columns: Mask) -> Baseline:
    cases = {run.results[column].case.id for column in np.flatnonzero(columns).tolist()}
    points, since = baseline.history.points, baseline.history.since
    history = History(baseline.history.runs, np.where(columns, absent_points(1), points), np.where(columns, 0, since))
    return replace(baseline, history=history, findings=[old for old in baseline.findings if old.case.id not in cases])


def _followed(
    session: Session, run: Run, sources: list[_Source], lineage: Lineage | None, baseline: Baseline | None
) -> Baseline | None:
    """The baseline with other suites' runs put before its own. Each counts for a case until the next took it over."""
    taken_over, newest = np.full(len(run.results), np.inf), _newest(sources, run)
    if lineage and baseline:
        taken_over = _first_times(lineage, baseline.history.points)
    depth = max(MOST_STREAMS * HISTORY_RUNS // len(sources), _FEWEST_RUNS)

    for source, led in sorted(((one, _led_by(one, newest)) for one in sources), key=lambda pair: -pair[1].sum()):
        runs, points = source.lineage.runs[::-1], widened(source.points, source.match, run)
        series_ids = np.array([source.match.series.get(column, -1) for column in range(len(run.results))], ID)
        new = led & np.isinf(taken_over) & ~dropped_cases(session, runs, points, series_ids, run)
        findings = last_findings(session, runs, points, run, new)
        points[(_times(source.lineage)[:, None] >= taken_over) | (np.isinf(taken_over) & ~led)] = absent_points(1)
        seen = points["status"] != ABSENT
        if not len(rows := np.flatnonzero((seen & (np.cumsum(seen[::-1], axis=0)[::-1] <= depth)).any(axis=1))):
            continue
        np.minimum(taken_over, _first_times(source.lineage, points), out=taken_over)
        absent, renamed = _bequest(session, run, source, lineage, int((led & seen.any(axis=0)).sum()), int(new.sum()))
        earlier = [earlier_run(session, runs[row], series_ids) for row in rows]
        suite = source.match.stream.suite if renamed else None
        history = History(earlier, points[rows], np.zeros(len(run.results), np.intp))
        reference = reference_to(source.lineage).model_copy(update={"suite": suite})
        older = Baseline(reference, history, findings, absent)
        baseline = _preceded(baseline, older) if baseline else older
    return baseline


def _bequest(
    session: Session, run: Run, source: _Source, own: Lineage | None, shared: int, new: int
) -> tuple[list[Case], bool]:
    """The cases that a run lacks of a suite that has gone into its own whole, and whether that was its former name.

    The suite was the last to measure `shared` of the run's cases, and `new` of those have no history in the run's own.
    """
    last = source.lineage.runs[0].ordered_at
    # Until the suite has had a whole run under its new name, its old one says what it should contain.
    precedes = not own or (last < own.runs[-1].ordered_at and not any(contains(each, run) for each in own.runs))
    ran_beside = own and last >= own.runs[0].ordered_at
    if not (precedes and shared) and not (ran_beside and new):
        return [], False
    absent = absent_cases(session, source.lineage, run, np.array(list(source.match.series.values()), ID), None)
    is_whole = is_renamed(shared, shared + len(absent), len(run.results)) if precedes else is_merged(new, len(absent))
    return absent if is_whole else [], is_whole and precedes


def _led_by(source: _Source, newest: Floats) -> Mask:
    """The run's cases that no other source has measured later."""
    led = np.zeros(len(newest), bool)
    led[source.columns] = np.isfinite(source.last_times) & (source.last_times == newest[source.columns])
    return led


def _preceded(baseline: Baseline, older: Baseline) -> Baseline:
    own, before = baseline.history, older.history
    since = np.where(own.since > 0, own.since + len(before.runs), 0)
    history = History([*before.runs, *own.runs], np.concatenate([before.points, own.points]), since)
    reference = baseline.ref.model_copy(update={"runs": len(history.runs)})
    absent = list({case.id: case for case in (*baseline.absent, *older.absent)}.values())
    return Baseline(reference, history, [*baseline.findings, *older.findings], absent)
