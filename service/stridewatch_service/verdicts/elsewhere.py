"""Cases whose history is all under another device, timer, environment or unit."""

from dataclasses import replace

import numpy as np
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.history import Baseline, Elsewhere, History
from stridewatch.analysis.measurements.points import ABSENT, JUDGED, has_status
from stridewatch.schema.run import Run
from stridewatch_service.runs.models import RunRow
from stridewatch_service.verdicts.baselines import Lineage, corrected, find_lineage
from stridewatch_service.verdicts.history import last_findings, reference_to
from stridewatch_service.verdicts.matches import MOST_STREAMS, Match, match_points, place_of, widened


def with_elsewhere(
    session: Session, row: RunRow, run: Run, matches: list[Match], own: Lineage | None, baseline: Baseline | None
) -> Baseline | None:
    """The baseline, told of the cases that have history only where it cannot be compared."""
    known = np.flatnonzero((baseline.history.points["status"] != ABSENT).any(axis=0)).tolist() if baseline else []
    placed, tried = {run.results[position].case.id for position in known}, 0
    for match in matches:
        series = {at: key for at, key in match.series.items() if run.results[at].case.id not in placed}
        if not series:
            continue
        if (tried := tried + 1) > MOST_STREAMS:
            break
        if not (lineage := corrected(find_lineage(session, row, match.stream.id), own)):
            continue
        wanted = replace(match, series=series)
        points = widened(match_points(session, wanted, lineage, run), wanted, run)
        known_there = has_status(points, *JUDGED).any(axis=0)
        if place_of(match.stream) == place_of(row.stream):
            # A case that is timed for the first time may need another timer.
            known_there &= has_status(points, "ok").any(axis=0) | np.array([one.status != "ok" for one in run.results])
        if not (results := [run.results[at] for at in np.flatnonzero(known_there)]):
            continue
        cases, stream = {result.case.id for result in results}, match.stream
        placed |= cases
        place = stream.device_kind, stream.device_model, stream.environment
        other = Elsewhere(cases, *place, match.timer or stream.timer, results[0].timer or run.timer)
        baseline = baseline or Baseline(
            reference_to(lineage), History([], points[:0], np.zeros(len(run.results), np.intp))
        )
        findings = [*baseline.findings, *last_findings(session, lineage.runs[::-1], points, run)]
        baseline = replace(baseline, findings=findings, elsewhere=[*baseline.elsewhere, other])
    return baseline
