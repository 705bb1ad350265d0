"""Loading what a run is judged against."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.history import Baseline, History
from stridewatch.analysis.measurements.points import ABSENT, STATUSES, Points
from stridewatch.schema.case import Case
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import BaselineRef, Finding
from stridewatch_service.series.arrays import Ids, RunPoints, point_matrix, run_points
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.series.queries import load_series
from stridewatch_service.verdicts.baselines import Lineage
from stridewatch_service.verdicts.queries import load_findings

Accepted = Sequence[tuple[int, datetime]]  # each series whose new level was accepted, and when that level began
_SKIPPED = STATUSES.index("skipped")


def load_history(session: Session, runs: Sequence[MainlineRun], own: RunPoints, accepted: Accepted) -> History:
    """`runs` is oldest first."""
    since = np.zeros(len(own.series_ids), np.intp)
    times = [run.commit_time for run in runs]
    for series_id, start in accepted:
        first = next(index for index, time in enumerate(times) if time >= start)
        since[(own.series_ids == series_id) & (since < first)] = first
    matrix = point_matrix(session, [run.id for run in runs], own.series_ids, own.roster_id)
    return History([run.as_earlier() for run in runs], matrix, since)


def load_baseline(session: Session, lineage: Lineage, run: Run, own: RunPoints, accepted: Accepted = ()) -> Baseline:
    runs, nearest = lineage.runs[::-1], lineage.runs[0]
    history = load_history(session, runs, own, accepted)
    baseline = BaselineRef(
        run_id=nearest.uuid, sha=nearest.sha, branch=nearest.branch, relation=lineage.relation, runs=len(runs)
    )
    whole = next((one for one in lineage.runs if not one.filters), nearest)
    findings = _last_findings(session, runs, history.points, run)
    absent = [] if whole.roster_id == own.roster_id else _absent(session, whole, run, own.series_ids)
    return Baseline(baseline, history, findings, absent)


def _last_findings(session: Session, runs: Sequence[MainlineRun], points: Points, run: Run) -> list[Finding]:
    """Each case's findings in the last run that tried it, which is the baseline unless that ran a subset."""
    tried = (points["status"] != ABSENT) & (points["status"] != _SKIPPED)
    tried[-1] |= ~tried.any(axis=0)
    last = len(runs) - 1 - tried[::-1].argmax(axis=0)
    findings = []
    for row in np.unique(last):
        if shown := load_findings(session, runs[row].id):
            case_ids = {run.results[column].case.id for column in np.flatnonzero(last == row).tolist()}
            findings += [finding for finding in shown if finding.case.id in case_ids]
    return findings


def _absent(session: Session, baseline: MainlineRun, run: Run, series_ids: Ids) -> list[Case]:
    before = run_points(session, baseline.id)
    assert before is not None
    gone = np.setdiff1d(before.series_ids[before.points["status"] != _SKIPPED], series_ids)
    if not len(gone):
        return []
    # A case that fell back to another timer is in another series, but it is not missing.
    present = {result.case.id for result in run.results}
    return list({one.case.id: one.case for one in load_series(session, gone) if one.case.id not in present}.values())
