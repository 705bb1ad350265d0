"""Loading what a run is judged against."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache

import numpy as np
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.arrays import Floats, Mask, last_row
from stridewatch.analysis.measurements.history import Baseline, EarlierRun, History
from stridewatch.analysis.measurements.points import ABSENT, JUDGED, STATUSES, Points, has_status
from stridewatch.schema.case import Case
from stridewatch.schema.run import DECLINED, UNREACHED, Result, Run
from stridewatch.schema.series import SeriesInfo
from stridewatch.schema.verdict import BaselineRef, Finding
from stridewatch.scope import asks_for, contains
from stridewatch_service.runs.content import load_results
from stridewatch_service.runs.metrics import load_metrics
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.arrays import ID, Ids, RunPoints, point_matrix, positions_in, roster_signs, run_points
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.series.queries import load_series
from stridewatch_service.verdicts.baselines import Lineage
from stridewatch_service.verdicts.queries import load_findings

Accepted = Sequence[tuple[int, datetime]]  # each series whose new level was accepted, and when that level began


def load_baseline(session: Session, lineage: Lineage, run: Run, own: RunPoints, accepted: Accepted = ()) -> Baseline:
    runs = lineage.runs[::-1]
    since = np.zeros(len(own.series_ids), np.intp)
    for series_id, start in accepted:
        first = next(index for index, each in enumerate(runs) if each.ordered_at >= start)
        since[(own.series_ids == series_id) & (since < first)] = first
    points = load_points(session, runs, own.series_ids, run.results, own.roster_id)
    return Baseline(
        reference_to(lineage),
        History([earlier_run(session, each, own.series_ids) for each in runs], points, since),
        last_findings(session, runs, points, run, ~dropped_cases(session, runs, points, own.series_ids, run)),
        absent_cases(session, lineage, run, own.series_ids, own.roster_id),
    )


def earlier_run(session: Session, run: MainlineRun, series_ids: Ids) -> EarlierRun:
    """`series_ids` are those of the history's columns, in this run's stream."""

    @cache
    def stored() -> tuple[Ids, Sequence[dict[str, float]]]:
        return positions_in(_series_of(session, run), series_ids).astype(ID), load_metrics(session, run.id)

    def metrics(columns: Sequence[int]) -> list[dict[str, float]]:
        positions, every = stored()
        return [every[position] for position in positions[list(columns)].tolist()]

    def results(columns: Sequence[int]) -> list[Result]:
        positions = positions_in(_series_of(session, run), series_ids[list(columns)])
        return load_results(session, session.get_one(RunRow, run.id), positions.tolist())

    def signs(columns: Sequence[int]) -> Floats:
        return roster_signs(session, run.roster_id, series_ids[list(columns)])

    return replace(run.as_earlier(), metrics=metrics, results=results, signs=signs)


def reference_to(lineage: Lineage) -> BaselineRef:
    nearest, count = lineage.runs[0], len(lineage.runs)
    return BaselineRef(
        run_id=nearest.uuid, sha=nearest.sha, branch=nearest.branch, relation=lineage.relation, runs=count
    )


def load_points(
    session: Session, runs: Sequence[MainlineRun], series_ids: Ids, now: Sequence[Result], roster_id: int | None = None
) -> Points:
    """A row a run, oldest first. Where the last runs skipped a case by mishap, it is as if they had left it out.

    A fault that they ended by declining the case is left out too, so that it is not known when it comes back.
    `now` has the judged run's result for each series, or is empty where it lacks them.
    """
    points = point_matrix(session, [run.id for run in runs], series_ids, roster_id)
    if not (skipped := has_status(points, "skipped")).any():
        return points
    open_columns = has_status(points, *JUDGED).any(axis=0)
    for row in reversed(range(len(runs))):
        if len(asked := np.flatnonzero(open_columns & skipped[row])):
            positions = positions_in(_series_of(session, runs[row]), series_ids[asked])
            results = load_results(session, session.get_one(RunRow, runs[row].id), positions.tolist())
            own = [now[column] if now else None for column in asked.tolist()]
            points["status"][row, asked[list(map(_was_mishap, results, own))]] = ABSENT
            declined = asked[[skip.cause in DECLINED for skip in results]]
            rows, columns = np.nonzero(has_status(points[:row, declined], "incorrect", "crashed"))
            points["status"][rows, declined[columns]] = ABSENT
        open_columns &= points["status"][row] == ABSENT
    return points


def _was_mishap(skip: Result, now: Result | None) -> bool:
    """A skip excuses the same skip again. Unless the impl declined the case, it excuses no other way to lose it."""
    lost_otherwise = now is None or (now.status == "skipped" and now.cause != skip.cause)
    return skip.cause in UNREACHED or (skip.cause not in DECLINED and lost_otherwise)


def dropped_cases(session: Session, runs: Sequence[MainlineRun], points: Points, series_ids: Ids, run: Run) -> Mask:
    """The columns of a history whose cases have left its suite since they were last measured."""
    last, dropped = last_row(points["status"] != ABSENT), np.zeros(len(series_ids), bool)
    whole = max((row for row, each in enumerate(runs) if contains(each, run)), default=0)
    for column in np.flatnonzero((last >= 0) & (last < whole)).tolist():
        source = runs[last[column]]
        dropped[column] = source.roster_id != runs[whole].roster_id and asks_for(
            runs[whole], run.results[column].case, source
        )
    return dropped & ~np.isin(series_ids, _series_of(session, runs[whole])) if dropped.any() else dropped


def last_findings(
    session: Session, runs: Sequence[MainlineRun], points: Points, run: Run, wanted: Mask | bool = True
) -> list[Finding]:
    """Each case's findings in the last run that judged it, which is the baseline unless that ran a subset."""
    last, findings = last_row(has_status(points, *JUDGED) & wanted), []
    for row in np.unique(last[last >= 0]):
        if stored := load_findings(session, runs[row].id):
            case_ids = {run.results[column].case.id for column in np.flatnonzero(last == row).tolist()}
            findings += [finding for finding in stored if finding.case.id in case_ids]
    return findings


def absent_cases(session: Session, lineage: Lineage, run: Run, series_ids: Ids, roster_id: int | None) -> list[Case]:
    """The cases that a run lacks, though the last of its lineage to be asked for them ran them."""
    whole = next((index for index, each in enumerate(lineage.runs) if contains(each, run)), len(lineage.runs))
    recent = lineage.runs[: whole + 1][::-1]
    if run.shard or all(each.roster_id == roster_id for each in recent):
        return []
    present = {result.case.id for result in run.results}
    lacking: dict[int, dict[str, SeriesInfo]] = {}  # for each roster, by case
    for each in recent:
        if each.roster_id not in lacking:
            others = load_series(session, np.setdiff1d(_series_of(session, each), series_ids))
            lacking[each.roster_id] = {one.case.id: one for one in others if one.case.id not in present}
    expected: dict[str, tuple[SeriesInfo, MainlineRun]] = {}
    for each in recent:
        had = lacking[each.roster_id]
        for key, (one, source) in list(expected.items()):
            if key not in had and asks_for(each, one.case, source):  # it has been removed from the suite
                del expected[key]
        expected |= {key: (one, each) for key, one in had.items() if asks_for(run, one.case, each)}
    if not (series := [one for one, _ in expected.values()]):
        return []
    points = load_points(session, lineage.runs[::-1], np.array([one.id for one in series], series_ids.dtype), ())
    last = points[last_row(has_status(points, *STATUSES)), np.arange(len(series))]
    return [one.case for one, ran in zip(series, has_status(last, *JUDGED), strict=True) if ran]


def _series_of(session: Session, run: MainlineRun) -> Ids:
    stored = run_points(session, run.id)
    assert stored is not None
    return stored.series_ids
