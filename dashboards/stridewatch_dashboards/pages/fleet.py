"""The fleet: runners, the queue, a job with its log, and the jobs that an alert asks for."""

import re
from functools import partial
from typing import Literal, get_args

from fastapi import APIRouter, Response

from stridewatch.schema.fleet import JobState, RunnerInfo
from stridewatch_dashboards.pages.alerts import show_alert
from stridewatch_dashboards.views.tables import Column, Table
from stridewatch_dashboards.web.responses import HEADERS, see_other
from stridewatch_dashboards.web.visits import Reading, Visit, Writing
from stridewatch_service.database.paging import Paging
from stridewatch_service.fleet import actions, queries
from stridewatch_service.fleet.waiting import why_unclaimed
from stridewatch_service.jobs.models import Job
from stridewatch_service.pipeline import endings
from stridewatch_service.web.dependencies import RowId

router = APIRouter(prefix="/projects/{project}")

_LOG_TAIL = 60_000  # characters
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f]")
_RUNNER_COLUMNS: list[Column[RunnerInfo]] = [
    Column("state", "State", lambda runner: runner.state),
    Column("name", "Runner", lambda runner: runner.name),
    Column("model", "Device", lambda runner: runner.model),
    Column("labels", "Labels", lambda runner: " ".join(runner.labels)),
    Column("job", "Job", lambda runner: runner.job_id),
    Column("seen_at", "Last heard from", lambda runner: runner.seen_at, numeric=True),
]
_JOB_COLUMNS: list[Column[Job]] = [
    Column("state", "State", lambda job: job.state),
    Column("id", "Job", lambda job: job.id),
    Column("suite", "Suite", lambda job: job.payload["suite"]),
    Column("runner", "Runner", lambda job: job.card["name"] if job.card else None),
    Column("message", "Outcome", lambda job: job.error),
    Column("created_at", "Queued", lambda job: job.created_at, numeric=True),
    Column("kind", "", lambda job: job.kind),
]


@router.get("/jobs")
@router.get("/runners")
def fleet(visit: Reading, state: str = "") -> Response:
    runners = queries.list_runners(visit.session, visit.project, Paging(limit=1_000)).items
    jobs = queries.search_jobs(visit.session, visit.project, [state] if state else [])
    return visit.page(
        "fleet.html",
        runners=Table("runners", _RUNNER_COLUMNS, runners, visit.here, size=20, prefix="runners_"),
        jobs=Table("jobs", _JOB_COLUMNS, jobs, visit.here),
        job_info=queries.job_info,
        why_unclaimed=partial(why_unclaimed, online=queries.online_cards(visit.session, visit.project.id)),
        states=get_args(JobState),
    )


def _job(visit: Visit, job_id: int) -> Response:
    found = queries.get_job(visit.session, visit.project, job_id)
    log = queries.read_log(visit.session, visit.project, job_id)
    tail = _TERMINAL_CODES.sub("", log.text[-_LOG_TAIL:])
    unclaimed = why_unclaimed(found, queries.online_cards(visit.session, visit.project.id))
    return visit.page(
        "job.html", job=found, unclaimed=unclaimed, log=tail, cut=len(log.text) > _LOG_TAIL, ended=log.ended
    )


@router.get("/jobs/{job_id}")
def job(visit: Reading, job_id: RowId) -> Response:
    return _job(visit, job_id)


@router.get("/jobs/{job_id}/log")
def whole_log(visit: Reading, job_id: RowId) -> Response:
    text = queries.read_log(visit.session, visit.project, job_id).text
    return Response(_TERMINAL_CODES.sub("", text), headers=HEADERS, media_type="text/plain")


@router.post("/jobs/{job_id}/{verb}")
def change_job(visit: Writing, job_id: RowId, verb: Literal["cancel", "approve"]) -> Response:
    path = f"{visit.root}/jobs/{job_id}"

    def act() -> None:
        (endings.cancel_job if verb == "cancel" else actions.approve_job)(visit.session, visit.access, job_id)

    return visit.attempt(act, lambda again: _job(again, job_id), path)


@router.post("/alerts/{alert_id}/jobs")
def investigate(visit: Writing, alert_id: RowId) -> Response:
    ask = actions.bisect_alert if visit.viewer.form.get("kind") == "bisect" else actions.confirm_alert

    def act() -> Response:
        return see_other(f"{visit.root}/jobs/{ask(visit.session, visit.access, alert_id).id}")

    return visit.attempt(act, lambda again: show_alert(again, alert_id), f"{visit.root}/alerts/{alert_id}")
