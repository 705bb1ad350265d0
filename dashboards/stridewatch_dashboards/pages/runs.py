"""A project's runs."""

from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import Select, or_, select
from sqlalchemy.orm import contains_eager

from stridewatch_dashboards.queries.tables import QueryTable
from stridewatch_dashboards.views.tables import Column
from stridewatch_dashboards.web.visits import Reading, Visit
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.runs.queries import list_streams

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
_ORDERS: dict[str, Any] = {
    "verdict": RunRow.status,
    "subject": RunRow.subject,
    "branch": RunRow.branch,
    "suite": Stream.suite,
    "model": Stream.device_model,
    "results": RunRow.result_count,
    "committed": RunRow.commit_time,
    "sha": RunRow.sha,
    "source": RunRow.source,
    "id": RunRow.uuid,
}
_FILTERS = {"branch": RunRow.branch, "suite": Stream.suite, "model": Stream.device_model, "status": RunRow.status}


def _search(visit: Visit) -> Select[Any]:
    query = select(RunRow).join(Stream).options(contains_eager(RunRow.stream))
    query = query.where(RunRow.project_id == visit.project.id)
    for name, column in _FILTERS.items():
        if wanted := visit.here.get(name):
            query = query.where(column == wanted)
    if commit := visit.here.get("commit").strip():
        by_words = (column.icontains(commit, autoescape=True) for column in (RunRow.subject, RunRow.branch))
        by_sha = RunRow.sha.startswith(commit.lower(), autoescape=True)
        query = query.where(or_(by_sha, RunRow.tags.contains([commit]), *by_words))
    return query.order_by(RunRow.id.desc())


@router.get("/projects/{project}/runs")
def runs(visit: Reading) -> Response:
    table = QueryTable("runs", _COLUMNS, visit.here, visit.session, _search(visit), _ORDERS)
    return visit.page("runs.html", table=table, streams=list_streams(visit.session, visit.project))
