from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from stridewatch.schema.alerts import AlertCase, AlertDetail, AlertEvent, AlertInfo
from stridewatch.schema.base import Page
from stridewatch_service.alerts.models import Alert, AlertCaseRow, AlertEventRow
from stridewatch_service.database.paging import Listing, Paging, page_of
from stridewatch_service.projects.models import Project
from stridewatch_service.projects.queries import get_in_project
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.series.queries import load_series

_ACCEPTED = (
    select(AlertCaseRow.series_id, RunRow.ordered_at)
    .select_from(Alert)
    .join(AlertCaseRow)
    .join(RunRow, RunRow.id == Alert.run_id)
    .where(Alert.stream_id == bindparam("stream"), Alert.state == "accepted", AlertCaseRow.kind == "regression")
    .where(RunRow.ordered_at > bindparam("start"), RunRow.ordered_at <= bindparam("end"))
)


def get_alert(session: Session, project: Project, alert_id: int) -> Alert:
    return get_in_project(session, project, Alert, "alert", alert_id)


def list_alerts(session: Session, project: Project, states: Sequence[str], paging: Paging) -> Page[AlertInfo]:
    query = select(Alert).where(Alert.project_id == project.id)
    return page_of(session, query.where(Alert.state.in_(states)) if states else query, Alert.id, paging, alert_info)


def alert_info(alert: Alert) -> AlertInfo:
    fields = {name: getattr(alert, name, None) for name in AlertInfo.model_fields}
    return AlertInfo.model_validate(fields | {"run_id": alert.run.uuid})


def cases_of(session: Session, alert: Alert) -> Listing[AlertCaseRow]:
    """Worst first, of those that last."""
    query = select(AlertCaseRow).where(AlertCaseRow.alert_id == alert.id)
    query = query.order_by(
        AlertCaseRow.fixed,
        AlertCaseRow.kind != alert.kind,
        AlertCaseRow.ratio.desc().nulls_last(),
        *AlertCaseRow.__table__.primary_key,
    )
    return Listing(session, query, dict(AlertCaseRow.__table__.columns.items()))


def events_of(session: Session, alert: Alert) -> Sequence[AlertEventRow]:
    query = select(AlertEventRow).where(AlertEventRow.alert_id == alert.id)
    return session.scalars(query.order_by(AlertEventRow.id)).all()


def alert_detail(session: Session, alert: Alert, most_cases: int | None = None) -> AlertDetail:
    columns = [AlertCaseRow.__table__.c[name] for name in AlertCase.model_fields if name != "case"]
    rows = (
        session.execute(cases_of(session, alert).query.with_only_columns(*columns).limit(most_cases)).mappings().all()
    )
    series = load_series(session, [row["series_id"] for row in rows])
    return AlertDetail(
        **dict(alert_info(alert)),
        cases=[
            AlertCase.model_validate({**row, "case": one.case, "metric": row["metric"] or None})
            for row, one in zip(rows, series, strict=True)
        ],
        events=[AlertEvent.model_validate(event) for event in events_of(session, alert)],
    )


def accepted_among(session: Session, row: RunRow, history: Sequence[MainlineRun]) -> list[tuple[int, datetime]]:
    """The series whose new level was accepted, each with the time of its first commit at that level."""
    times = [run.ordered_at for run in history]
    rows = session.execute(_ACCEPTED, {"stream": row.stream_id, "start": min(times), "end": max(times)})
    return [(series_id, time) for series_id, time in rows]
