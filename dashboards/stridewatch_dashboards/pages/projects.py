"""The list of projects, and one project's overview."""

from collections.abc import Iterator, Sequence

from fastapi import APIRouter, Response

from stridewatch_dashboards.figures.counts import counts_chart
from stridewatch_dashboards.pages.sheets import load_sheet
from stridewatch_dashboards.pages.slower import DEFAULT_PERIOD, PERIODS, biggest_movers
from stridewatch_dashboards.views.speeds import Speed, speeds
from stridewatch_dashboards.views.tables import Column, Table
from stridewatch_dashboards.web.responses import sign_in_form
from stridewatch_dashboards.web.visits import Anyone, Reading, Visit
from stridewatch_service.alerts.listings import search_alerts
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.latest import latest_runs
from stridewatch_service.tokens.queries import list_projects
from stridewatch_service.verdicts.queries import OperatorCounts, failing_counts, operator_counts
from stridewatch_service.web.dependencies import PagingDep

router = APIRouter()

_COUNTED_RUNS, _MOST_TRIED = 200, 10
_TOP_ALERTS, _TOP_MOVERS = 5, 6
_MOST_RESULTS = 15_000  # read for the speeds, which bounds the page's time however many devices there are
_SPEED_COLUMNS: list[Column[Speed]] = [
    Column("op", "Operator", lambda speed: speed.op),
    Column("impl", "Impl", lambda speed: speed.impl),
    Column("over_reference", "Geometric mean", lambda speed: speed.typical, numeric=True),
    Column("worst", "Worst case", lambda speed: speed.worst, numeric=True),
    Column("of_copy", "Of copy", lambda speed: speed.of_copy, numeric=True),
    Column("cases", "Cases", lambda speed: speed.cases, numeric=True),
    Column("model", "Device", lambda speed: speed.sheet.heading.device.model),
]


@router.get("/")
@router.get("/projects")
def projects(viewer: Anyone, paging: PagingDep) -> Response:
    listed = list_projects(viewer.session, viewer.token, paging)
    if viewer.token is None and not listed.items:
        return sign_in_form(viewer.request, "/")
    return viewer.page("projects.html", projects=listed)


@router.get("/projects/{project}")
def overview(visit: Reading) -> Response:
    runs, active = latest_runs(visit.session, visit.project), search_alerts(visit.session, visit.project)
    read = list(_within_budget(runs))
    sheets = filter(None, (load_sheet(visit.session, run) for run in read))
    rows = [speed for sheet in sheets for speed in speeds(sheet)]
    moved = biggest_movers(visit)
    counted, counts = _counts(visit, runs)
    return visit.page(
        "project.html",
        runs=sorted(runs, key=lambda run: (run.stream.device_model, run.stream.suite or "")),
        failing=failing_counts(visit.session, runs),
        alerts=active.fetch(0, _TOP_ALERTS),
        active=len(active),
        movers=moved[:_TOP_MOVERS],
        moved=len(moved),
        streams={run.stream_id: run.stream for run in runs},
        periods=PERIODS,
        since=visit.here.get("since", DEFAULT_PERIOD),
        speeds=Table("speeds", _SPEED_COLUMNS, rows, visit.here, sort="-over_reference", size=20),
        counted=counted,
        counts=counts,
        counts_chart=counts_chart(counts, f"{visit.root}/runs"),
        unread=len(runs) - len(read),
    )


def _counts(visit: Visit, runs: Sequence[RunRow]) -> tuple[RunRow | None, list[OperatorCounts]]:
    """For the stream that is asked for, or else the largest of those that have a history."""
    asked = [run for run in runs if str(run.stream_id) == visit.here.get("stream")]
    for run in asked or sorted(runs, key=lambda run: -run.result_count)[:_MOST_TRIED]:
        if len(counts := operator_counts(visit.session, run.stream_id, _COUNTED_RUNS)) > 1 or asked:
            return run, counts
    return None, []


def _within_budget(runs: Sequence[RunRow]) -> Iterator[RunRow]:
    spent = 0
    for run in runs:
        if spent >= _MOST_RESULTS:
            return
        spent += run.result_count + 250  # what a run costs beyond its results
        yield run
