from typing import Annotated

from fastapi import APIRouter, Query

from stridewatch.schema.alerts import AlertDetail, AlertInfo, State, Triage
from stridewatch.schema.base import Page
from stridewatch_service.alerts import queries
from stridewatch_service.pipeline import decisions
from stridewatch_service.tokens.dependencies import Reader, Writer
from stridewatch_service.web.dependencies import PagingDep, RowId, SessionDep

router = APIRouter(prefix="/projects/{project}/alerts", tags=["alerts"])


@router.get("")
def list_alerts(
    session: SessionDep, access: Reader, paging: PagingDep, state: Annotated[list[State] | None, Query()] = None
) -> Page[AlertInfo]:
    return queries.list_alerts(session, access.project, state or (), paging)


@router.get("/{alert_id}")
def read_alert(session: SessionDep, access: Reader, alert_id: RowId) -> AlertDetail:
    """An alert with its cases and its audit trail."""
    return queries.alert_detail(session, queries.get_alert(session, access.project, alert_id))


@router.post("/{alert_id}/events")
def triage(session: SessionDep, access: Writer, alert_id: RowId, wanted: Triage) -> AlertDetail:
    """Change an alert's state, add a note, or both."""
    alert = queries.get_alert(session, access.project, alert_id)
    decisions.triage(session, access, alert, wanted)
    return queries.alert_detail(session, alert)
