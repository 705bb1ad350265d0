"""Alerts, as pages list them and link to them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, and_, func, or_, select
from sqlalchemy.orm import Session

from stridewatch_service.alerts.models import ACTIVE, Alert, AlertCaseRow, AlertEventRow
from stridewatch_service.projects.models import Project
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


def count_by_state(session: Session, project: Project) -> dict[str, int]:
    query = select(Alert.state, func.count().label("alerts")).where(Alert.project_id == project.id)
    return {row.state: row.alerts for row in session.execute(query.group_by(Alert.state))}


def worst_first(alert: Alert) -> Select[Any]:
    """An alert's cases."""
    order = (AlertCaseRow.kind != alert.kind, AlertCaseRow.ratio.desc(), AlertCaseRow.series_id, AlertCaseRow.kind)
    return select(AlertCaseRow).where(AlertCaseRow.alert_id == alert.id).order_by(*order)


def events_of(session: Session, alert: Alert) -> Sequence[AlertEventRow]:
    query = select(AlertEventRow).where(AlertEventRow.alert_id == alert.id)
    return session.scalars(query.order_by(AlertEventRow.id)).all()
