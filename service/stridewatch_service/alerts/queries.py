from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from stridewatch.schema.alerts import AlertCase, AlertDetail, AlertEvent, AlertInfo
from stridewatch.schema.base import Page
from stridewatch_service.alerts.models import ACTIVE, Alert, AlertCaseRow, AlertEventRow
from stridewatch_service.errors import NotFound
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.queries import load_series
from stridewatch_service.web.paging import Paging, page_of

_ACCEPTED = (
    select(AlertCaseRow.series_id, RunRow.commit_time)
    .select_from(Alert)
    .join(AlertCaseRow)
    .join(RunRow, RunRow.id == Alert.run_id)
    .where(Alert.stream_id == bindparam("stream"), Alert.state == "accepted", AlertCaseRow.kind == "regression")
    .where(RunRow.commit_time > bindparam("start"), RunRow.commit_time <= bindparam("end"))
)


def get_alert(session: Session, project: Project, alert_id: int) -> Alert:
    alert = session.scalar(select(Alert).where(Alert.project_id == project.id, Alert.id == alert_id))
    if alert is None:
        raise NotFound(f"project {project.name} has no alert {alert_id}")
    return alert


def list_alerts(session: Session, project: Project, states: Sequence[str], paging: Paging) -> Page[AlertInfo]:
    query = select(Alert).where(Alert.project_id == project.id)
    return page_of(session, query.where(Alert.state.in_(states)) if states else query, Alert.id, paging, alert_info)


def active_by_impact(session: Session, project: Project, most: int) -> list[AlertInfo]:
    """Wrong results and crashes first, then by how much slower, over how many cases."""
    impact = (Alert.ratio - 1) * Alert.case_count
    query = select(Alert).where(Alert.project_id == project.id, Alert.state.in_(ACTIVE))
    ranked = query.order_by(impact.desc().nulls_first(), Alert.case_count.desc(), Alert.id).limit(most)
    return [alert_info(alert) for alert in session.scalars(ranked)]


def alert_info(alert: Alert) -> AlertInfo:
    derived = {"stream": alert.run.stream, "run_id": alert.run.uuid}
    return AlertInfo.model_validate({name: getattr(alert, name, None) for name in AlertInfo.model_fields} | derived)


def alert_detail(session: Session, alert: Alert) -> AlertDetail:
    worst_first = (
        AlertCaseRow.kind != alert.kind,
        AlertCaseRow.ratio.desc(),
        AlertCaseRow.series_id,
        AlertCaseRow.kind,
    )
    rows = session.scalars(select(AlertCaseRow).where(AlertCaseRow.alert_id == alert.id).order_by(*worst_first)).all()
    series = load_series(session, [row.series_id for row in rows])
    events = session.scalars(select(AlertEventRow).where(AlertEventRow.alert_id == alert.id).order_by(AlertEventRow.id))
    return AlertDetail(
        **dict(alert_info(alert)),
        cases=[AlertCase.model_validate(vars(row) | {"case": one.case}) for row, one in zip(rows, series, strict=True)],
        events=[AlertEvent.model_validate(event) for event in events],
    )


def accepted_since(session: Session, stream_id: int, start: datetime, end: datetime) -> list[tuple[int, datetime]]:
    """The series whose new level was accepted, each with the time of its first commit at that level."""
    rows = session.execute(_ACCEPTED, {"stream": stream_id, "start": start, "end": end})
    return [(series_id, time) for series_id, time in rows]
