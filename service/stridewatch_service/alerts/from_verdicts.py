"""What the verdict on a run of the default branch does to alerts: opens, narrows, withdraws and fixes them."""

from dataclasses import fields

from sqlalchemy import bindparam, select, tuple_
from sqlalchemy.orm import Session

from stridewatch.schema.run import Run
from stridewatch.schema.verdict import Verdict
from stridewatch_service.alerts.actions import is_news
from stridewatch_service.alerts.fixing import notice_fixes
from stridewatch_service.alerts.models import Alert
from stridewatch_service.alerts.opening import find_unreported, open_new
from stridewatch_service.alerts.revising import revise
from stridewatch_service.alerts.tracking import LONGEST_RANGE, Judged, Tracked, TrackedCase
from stridewatch_service.commits.queries import ancestor_edges
from stridewatch_service.database.bulk import fetch_binary
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series import mainline
from stridewatch_service.series.arrays import RunPoints

_MOST_MISDATED = 10  # runs
_CASES = f"SELECT {', '.join(field.name for field in fields(TrackedCase))} FROM alert_cases WHERE alert_id = ANY(%s)"
_UNFIXED = select(Alert).where(Alert.stream_id == bindparam("stream"), Alert.state != "fixed")
_LATER = mainline.NEWEST.where(tuple_(RunRow.commit_time, RunRow.id) > tuple_(bindparam("time"), bindparam("run")))


def update_alerts(
    session: Session, row: RunRow, run: Run, own: RunPoints, verdict: Verdict, *, again: bool
) -> list[Alert]:
    """Returns those that are news. `again` is set where the run has been judged before. Hold the stream's lock."""
    judged = Judged(row, run, own, verdict)
    alerts = {alert.id: alert for alert in session.scalars(_UNFIXED, {"stream": row.stream_id})}
    cases = fetch_binary(session, _CASES, list(alerts)) if alerts else []
    tracked = [Tracked(alerts[case[0]], TrackedCase(*case)) for case in cases]
    if not tracked and not verdict.findings:
        return []
    newest = not again and _is_newest(session, row)
    if again:
        revise(session, judged, tracked)
    fixed = notice_fixes(session, judged, tracked) if newest else []
    return [*fixed, *filter(is_news, open_new(session, judged, find_unreported(session, judged, tracked, newest)))]


def _is_newest(session: Session, row: RunRow) -> bool:
    """By commit time, but a wrong clock does not put an ancestor after it."""
    later = mainline.fetch(session, _LATER, row.stream_id, _MOST_MISDATED + 1, time=row.commit_time, run=row.id)
    if not later or len(later) > _MOST_MISDATED:
        return not later
    edges = ancestor_edges(session, row.project_id, [row.sha], LONGEST_RANGE)
    return {run.sha for run in later} <= {parent for _, parent in edges}
