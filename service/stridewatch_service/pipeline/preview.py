"""The verdict that a run would get, so that its sender can measure the suspects again before anyone is alerted."""

from sqlalchemy.orm import Session

from stridewatch.schema.verdict import Verdict
from stridewatch_service.alerts.queries import accepted_among
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.actions import store_run
from stridewatch_service.runs.content import PackedRun
from stridewatch_service.runs.facts import load_summarized
from stridewatch_service.series.actions import enter_run
from stridewatch_service.series.arrays import run_points
from stridewatch_service.verdicts.judging import judge_stored


def preview_verdict(session: Session, project: Project, packed: PackedRun) -> Verdict:
    """The run is stored and judged as any is, so the two cannot disagree. Then the transaction is rolled back."""
    row, _ = store_run(session, project, packed, poster=None)
    hold(session, Lock.STREAM, row.stream_id)
    run, points = load_summarized(session, row)
    own = run_points(session, row.id) or enter_run(session, row, run, points)
    verdict, _ = judge_stored(session, row, run, own, accepted_among)
    session.rollback()
    return verdict
