"""A badge with the worst of a branch's latest verdicts."""

from fastapi import APIRouter, Response

from stridewatch_dashboards.rendering import render
from stridewatch_dashboards.web.responses import HEADERS
from stridewatch_dashboards.web.visits import Reading
from stridewatch_service.series.latest import latest_runs

router = APIRouter()

# The first that any device has is the one shown.
_LOOKS = {
    "fail": ("failing", "#c2410c"),
    "inconclusive": ("inconclusive", "#8a6d00"),
    None: ("judging", "#6b7280"),
    "pass": ("passing", "#1767b3"),
}


@router.get("/projects/{project}/badge.svg")
def badge(visit: Reading, branch: str = "", model: str = "") -> Response:
    runs = latest_runs(visit.session, visit.project, branch or visit.project.default_branch)
    statuses = {run.status for run in runs if model in ("", run.stream.device_model)}
    words, colour = next((look for status, look in _LOOKS.items() if status in statuses), ("no runs", "#6b7280"))
    return Response(render("badge.svg", words=words, colour=colour), headers=HEADERS, media_type="image/svg+xml")
