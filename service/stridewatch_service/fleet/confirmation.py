"""Settling a suspected regression by measuring again."""

from sqlalchemy.orm import Session

from stridewatch.schema.run import Run
from stridewatch.schema.verdict import Verdict
from stridewatch_service.runs.models import RunRow


def settle(session: Session, row: RunRow, run: Run, verdict: Verdict) -> Verdict:
    """Called each time a run is judged, before its verdict is stored."""
    return verdict
