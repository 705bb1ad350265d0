"""A project's runs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from stridewatch_dashboards.views.tables import Column, Table
from stridewatch_dashboards.web.visits import Reading
from stridewatch_service.runs.models import RunRow
from stridewatch_service.runs.queries import RunSearch, list_streams, search_runs

router = APIRouter()

_COLUMNS: list[Column[RunRow]] = [
    Column("verdict", "Verdict", lambda row: row.status),
    Column("subject", "Commit", lambda row: row.subject),
    Column("branch", "Branch", lambda row: row.branch),
    Column("suite", "Suite", lambda row: row.stream.suite),
    Column("model", "Device", lambda row: row.stream.device_model),
    Column("results", "Results", lambda row: row.result_count, numeric=True),
    Column("committed", "Committed", lambda row: row.commit_time, numeric=True),
    Column("sha", "", lambda row: row.sha),
    Column("source", "", lambda row: row.source),
    Column("id", "", lambda row: str(row.uuid)),
]


@router.get("/projects/{project}/runs")
def runs(visit: Reading, search: Annotated[RunSearch, Depends()]) -> Response:
    table = Table("runs", _COLUMNS, search_runs(visit.session, visit.project, search), visit.here)
    return visit.page("runs.html", table=table, streams=list_streams(visit.session, visit.project))
