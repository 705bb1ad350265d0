"""Alerts, as the pages of runs and cases link to them."""

from collections.abc import Sequence

from sqlalchemy import and_, or_, select
from sqlalchemy.orm import Session

from stridewatch_service.alerts.models import ACTIVE, Alert, AlertCaseRow
from stridewatch_service.runs.models import RunRow

_MOST = 6


def alerts_of_run(session: Session, row: RunRow) -> Sequence[Alert]:
    """Those that it opened, then the others that are still active on its stream and are not newer."""
    older = and_(Alert.state.in_(ACTIVE), Alert.run_id < row.id)
    query = select(Alert).where(Alert.stream_id == row.stream_id, or_(Alert.run_id == row.id, older))
    return session.scalars(query.order_by(Alert.run_id.desc(), Alert.id).limit(_MOST)).all()


def alerts_of_series(session: Session, series_id: int) -> Sequence[Alert]:
    """Active ones first."""
    holding = select(AlertCaseRow.alert_id).where(AlertCaseRow.series_id == series_id)
    query = select(Alert).where(Alert.id.in_(holding)).order_by(Alert.state.not_in(ACTIVE), Alert.id.desc())
    return session.scalars(query.limit(_MOST)).all()
