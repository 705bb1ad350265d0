"""Alerts, and their triage."""

from typing import Any, get_args

from fastapi import APIRouter, Response
from sqlalchemy import or_, select
from sqlalchemy.orm import contains_eager

from stridewatch.schema.alerts import Triage
from stridewatch.schema.verdict import Kind
from stridewatch_dashboards.figures.history import Shown, history_chart
from stridewatch_dashboards.queries.alerts import count_by_state, events_of, worst_first
from stridewatch_dashboards.queries.tables import QueryTable
from stridewatch_dashboards.views.tables import Column
from stridewatch_dashboards.web.forms import from_form
from stridewatch_dashboards.web.responses import see_other
from stridewatch_dashboards.web.visits import Reading, Visit, Writing
from stridewatch_service.alerts import actions
from stridewatch_service.alerts.models import ACTIVE, Alert, AlertCaseRow
from stridewatch_service.alerts.queries import get_alert
from stridewatch_service.fleet.queries import jobs_of_alert
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.series.queries import get_series, series_history
from stridewatch_service.web.dependencies import RowId

router = APIRouter(prefix="/projects/{project}/alerts")

_COLUMNS: list[Column[Alert]] = [
    Column("state", "State", lambda alert: alert.state),
    Column("title", "Alert", lambda alert: alert.title),
    Column("kind", "Kind", lambda alert: alert.kind),
    Column("ratio", "Worst", lambda alert: alert.ratio, numeric=True),
    Column("cases", "Cases", lambda alert: alert.case_count, numeric=True),
    Column("since", "Since", lambda alert: alert.run.commit_time, numeric=True),
    Column("sha", "", lambda alert: alert.bad_sha),
    Column("model", "", lambda alert: alert.run.stream.device_model),
    Column("id", "", lambda alert: alert.id),
]
_ORDERS: dict[str, Any] = {
    "state": Alert.state,
    "title": Alert.title,
    "kind": Alert.kind,
    "ratio": Alert.ratio,
    "cases": Alert.case_count,
    "since": RunRow.commit_time,
    "sha": Alert.bad_sha,
    "model": Stream.device_model,
    "id": Alert.id,
}
_CASE_COLUMNS: list[Column[AlertCaseRow]] = [
    Column("kind", "Kind", lambda case: case.kind),
    Column("ratio", "Ratio", lambda case: case.ratio, numeric=True),
    Column("message", "Finding", lambda case: case.message),
    Column("fixed", "", lambda case: int(case.fixed)),
    Column("series_id", "", lambda case: case.series_id),
]


@router.get("")
def alerts(visit: Reading, state: str = "", kind: str = "", q: str = "") -> Response:
    """The active ones by impact, unless asked otherwise."""
    query = select(Alert).join(Alert.run).join(RunRow.stream).where(Alert.project_id == visit.project.id)
    query = query.options(contains_eager(Alert.run).contains_eager(RunRow.stream))
    if state != "all":
        query = query.where(Alert.state.in_([state] if state else ACTIVE))
    if kind:
        query = query.where(Alert.kind == kind)
    for word in q.split()[:10]:
        searched = (Alert.title, Alert.message, Alert.bad_sha, Stream.device_model)
        query = query.where(or_(*(column.icontains(word, autoescape=True) for column in searched)))
    by_impact = () if state else (((Alert.ratio - 1) * Alert.case_count).desc().nulls_first(),)
    return visit.page(
        "alerts.html",
        table=QueryTable(
            "alerts", _COLUMNS, visit.here, visit.session, query.order_by(*by_impact, Alert.id.desc()), _ORDERS
        ),
        counts=count_by_state(visit.session, visit.project),
        kinds=[kind for kind in get_args(Kind) if kind not in ("improvement", "missing")],
    )


@router.get("/{alert_id}")
def alert(visit: Reading, alert_id: RowId) -> Response:
    return show_alert(visit, alert_id)


def show_alert(visit: Visit, alert_id: int) -> Response:
    session, found = visit.session, get_alert(visit.session, visit.project, alert_id)
    orders = {column.name: getattr(AlertCaseRow, column.name) for column in _CASE_COLUMNS}
    chart, worst = None, session.scalar(worst_first(found).limit(1))
    if worst:
        history = series_history(session, visit.project, get_series(session, visit.project, worst.series_id))
        chart = history_chart(history, f"{visit.root}/series/{worst.series_id}", Shown(found.run.uuid, None))
    return visit.page(
        "alert.html",
        alert=found,
        worst=worst,
        chart=chart,
        cases=QueryTable("cases", _CASE_COLUMNS, visit.here, session, worst_first(found), orders),
        events=events_of(session, found),
        jobs=jobs_of_alert(session, visit.project, alert_id),
    )


@router.post("/{alert_id}/events")
def triage(visit: Writing, alert_id: RowId) -> Response:
    found, path = get_alert(visit.session, visit.project, alert_id), f"{visit.root}/alerts/{alert_id}"

    def act() -> Response:
        actions.triage(visit.session, found, visit.access.actor, from_form(Triage, visit.viewer.form))
        return see_other(path)

    return visit.attempt(act, lambda again: show_alert(again, alert_id), path)
