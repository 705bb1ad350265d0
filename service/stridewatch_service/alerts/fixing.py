"""Noticing that an alert's trouble is over."""

from dataclasses import asdict

from sqlalchemy import update
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.points import STATUSES
from stridewatch_service.alerts.actions import SERVICE, move
from stridewatch_service.alerts.levels import is_back
from stridewatch_service.alerts.models import Alert, AlertCaseRow
from stridewatch_service.alerts.tracking import Judged, Tracked, TrackedCase, by_alert

_WRONG_KINDS = ("incorrect", "crashed")
_CLEAR_RUNS_TO_FIX = {"regression": 2, "slower_than_reference": 3, "layout_cliff": 3, "incorrect": 1, "crashed": 1}


def notice_fixes(session: Session, judged: Judged, tracked: list[Tracked]) -> list[Alert]:
    """Returns the alerts whose fix is news."""
    # A false alarm never becomes `fixed`, so its cases must stay over, or it would take in every later finding.
    watched = [one for one in tracked if not (one.case.fixed and one.alert.state == "false_alarm")]
    if changed := [asdict(one.case) for one in watched if _count_clear_run(judged, one.case)]:
        session.execute(update(AlertCaseRow), changed)
    fixed = []
    for alert, cases in by_alert(tracked).items():
        # A case that the suite no longer has cannot hold an alert open once the others are fixed.
        present = [case for case in cases if case.series_id in judged.positions or judged.row.filters]
        if present and all(case.fixed for case in present) and alert.state != "false_alarm":
            fixed += move(session, alert, SERVICE, "fixed", f"No longer shown at {judged.row.sha[:8]}.")
    return fixed if judged.row.source == "measured" else []


def _count_clear_run(judged: Judged, case: TrackedCase) -> bool:
    """Returns whether the case changed."""
    if (position := judged.positions.get(case.series_id)) is None:
        return False
    points, was = judged.own.points, (case.clear_runs, case.fixed)
    if (case.series_id, case.kind) in judged.shown:
        clear = False
    elif STATUSES[points["status"][position]] not in (("ok", "checked") if case.kind in _WRONG_KINDS else ("ok",)):
        return False
    else:
        clear = case.kind != "regression" or is_back(case.before, case.after, float(points["value"][position]))
    needed = 1 if (case.series_id, "improvement") in judged.shown else _CLEAR_RUNS_TO_FIX[case.kind]
    case.clear_runs = min(case.clear_runs + 1, _CLEAR_RUNS_TO_FIX[case.kind]) if clear else 0
    case.fixed = clear and (case.fixed or case.clear_runs >= needed)
    return was != (case.clear_runs, case.fixed)
