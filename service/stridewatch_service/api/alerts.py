from typing import Annotated

from fastapi import APIRouter, Query

from stridewatch.schema.alerts import AlertDetail, AlertInfo, State, Triage, TriageMany
from stridewatch.schema.base import Page
from stridewatch_service.alerts import queries
from stridewatch_service.pipeline import decisions
from stridewatch_service.tokens.dependencies import Reader, Writer
from stridewatch_service.web.dependencies import PagingDep, RowId, SessionDep

router = APIRouter(prefix="/projects/{project}/alerts", tags=["alerts"])

MostCases = Annotated[
    int | None, Query(ge=0, lt=2**31, description="How many of its worst cases to give. Default: all.")
]


@router.get("")
def list_alerts(
    session: SessionDep, access: Reader, paging: PagingDep, state: Annotated[list[State] | None, Query()] = None
) -> Page[AlertInfo]:
    return queries.list_alerts(session, access.project, state or (), paging)


@router.post("/events")
def triage_many(session: SessionDep, access: Writer, wanted: TriageMany) -> Page[AlertInfo]:
    """Give several alerts one state or note: all of them, or none if one is not there."""
    alerts = [queries.get_alert(session, access.project, alert_id) for alert_id in dict.fromkeys(wanted.alerts)]
    decisions.triage(session, access, alerts, wanted)
    return Page(items=list(map(queries.alert_info, alerts)))


@router.get("/{alert_id}")
def read_alert(session: SessionDep, access: Reader, alert_id: RowId, cases: MostCases = None) -> AlertDetail:
    """An alert with its cases and its audit trail."""
    return queries.alert_detail(session, queries.get_alert(session, access.project, alert_id), cases)


@router.post("/{alert_id}/events")
def triage(
    session: SessionDep, access: Writer, alert_id: RowId, wanted: Triage, cases: MostCases = None
) -> AlertDetail:
    """Change an alert's state, add a note, or both."""
    alert = queries.get_alert(session, access.project, alert_id)
    decisions.triage(session, access, [alert], wanted)
    return queries.alert_detail(session, alert, cases)
