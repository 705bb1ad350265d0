"""Jobs for an alert, and what their answers do to it."""

import re
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session

from stridewatch.cases import describe_case
from stridewatch.repositories import AUDIT_SUITE
from stridewatch.schema.fleet import Bisection, Comparison
from stridewatch.schema.sentences import describe_paired
from stridewatch.wording import counted
from stridewatch_service.alerts.actions import SERVICE, add_event, decide
from stridewatch_service.alerts.models import ACTIVE, Alert, AlertCaseRow
from stridewatch_service.alerts.observations import SLOW_CALLS
from stridewatch_service.commits.models import Parentage
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.errors import Conflict
from stridewatch_service.fleet.origins import Origin, find_origin, thresholds_of
from stridewatch_service.fleet.queueing import Order, add_job
from stridewatch_service.jobs.background import Task, enqueue
from stridewatch_service.jobs.models import Job
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.queries import load_series

REVIEW = "review_alerts"
_MOST_CASES = {"confirm": 200, "bisect": 4}
_MOST_AT_ONCE = 10
_BEHIND = 10
_RECENT = timedelta(days=7)
_LEAST_TIMEOUT = 4 * 3600.0
_TOLD_BY_A_RUNNER = AlertCaseRow.metric.in_(("", SLOW_CALLS)) & (AlertCaseRow.kind != "fragile")


def order_for_alert(session: Session, alert: Alert, origin: Origin, kind: Literal["confirm", "bisect"]) -> Order:
    worst = _comparable(alert).order_by(AlertCaseRow.ratio.desc().nulls_last(), AlertCaseRow.series_id)
    if not (series_ids := session.scalars(worst.limit(_MOST_CASES[kind])).all()):
        raise Conflict(f"alert {alert.id} is about neither a time nor a wrong result, and runners compare nothing else")
    cases = [series.case for series in load_series(session, series_ids)]
    asked: dict[str, object] = {
        "commit": alert.bad_sha,
        "base": alert.good_sha,
        "filters": [],
        "thresholds": thresholds_of(session, alert.run, cases),
        "symptom": alert.kind if alert.kind in ("incorrect", "crashed") else "slow",
        "timeout": max(origin.work.timeout, _LEAST_TIMEOUT),
    }
    priority = origin.priority - (_BEHIND if kind == "bisect" else 0)
    return Order(kind, origin.work.model_copy(update=asked), origin.needs, priority, alert_id=alert.id)


def _comparable(alert: Alert) -> Select[Any]:
    """The series of its leading cases, as far as a runner can tell their trouble."""
    return select(AlertCaseRow.series_id).filter_by(alert_id=alert.id, kind=alert.kind).where(_TOLD_BY_A_RUNNER)


def is_narrow(session: Session, alert: Alert) -> bool:
    """Whether the alert names one commit already."""
    edges = Parentage.project_id == alert.project_id, Parentage.child == alert.bad_sha
    parents = session.scalars(select(Parentage.parent).where(*edges)).all()
    return alert.good_sha in (*parents, alert.bad_sha) or not (parents or alert.good_sha)


def _is_stock(alert: Alert) -> bool:
    """A first audit lists what a library has always had, and the library need not even be in the repository."""
    return alert.good_sha is None and re.fullmatch(AUDIT_SUITE, alert.stream.suite or "") is not None


def queue_review(session: Session, row: RunRow) -> None:
    """Have the stream's alerts looked over, once this verdict has opened its own."""
    enqueue(session, row.project_id, REVIEW, {"stream": row.stream_id})


def _review(session: Session, job: Job) -> None:
    """Bisect each new alert that does not name its commit."""
    stream_id = job.payload["stream"]
    hold(session, Lock.STREAM, stream_id)
    active = select(Alert).where(Alert.stream_id == stream_id, Alert.state.in_(ACTIVE)).order_by(Alert.id)
    bisected = exists().where(Job.alert_id == Alert.id, Job.kind == "bisect")
    fresh = session.scalars(active.where(~bisected, Alert.created_at > func.now() - _RECENT)).all()
    wide = [alert for alert in fresh if not (_is_stock(alert) or is_narrow(session, alert))]
    wide = [alert for alert in wide if session.scalar(_comparable(alert).limit(1))]
    for alert in wide[:_MOST_AT_ONCE]:
        if (origin := find_origin(session, alert.run)) and origin.at_hand:
            add_job(session, alert.project_id, order_for_alert(session, alert, origin, "bisect"), SERVICE)


def report_to_alert(session: Session, job: Job, alert: Alert) -> None:
    """Put a job's ending in the alert's audit trail, and act on its answer."""
    hold(session, Lock.STREAM, alert.stream_id)
    session.refresh(alert)
    if job.result is None:
        add_event(session, alert, SERVICE, None, f"Job {job.id} was to {job.kind} it, but gave no answer: {job.error}")
    elif job.kind == "bisect":
        found = Bisection.model_validate(job.result["bisection"])
        if found.good:
            alert.good_sha, alert.bad_sha = found.good, found.bad
            alert.bisected, alert.bisected_time = True, found.bad_time
        add_event(session, alert, SERVICE, None, f"Job {job.id} bisected it. {found.message}")
    else:
        cases = Comparison.model_validate(job.result["comparison"]).cases
        note = f"Job {job.id} measured it again. {job.error}"
        whole = len(cases) >= alert.case_count and all(paired.change in ("unchanged", "faster") for paired in cases)
        whole &= not session.scalar(select(exists().where(AlertCaseRow.alert_id == alert.id, ~_TOLD_BY_A_RUNNER)))
        if whole and alert.kind == "regression" and alert.state == "open" and _same_software(session, alert):
            decide(session, alert, SERVICE, "false_alarm", note)
        else:
            add_event(session, alert, SERVICE, None, note)


def summarize(comparison: Comparison) -> str:
    worse = [paired for paired in comparison.cases if paired.change in ("slower", "incorrect", "crashed")]
    unsure = sum(paired.change in ("undecided", "untimed") for paired in comparison.cases)
    text = f"Worse at {comparison.head[:8]} than at {comparison.base[:8]}: {len(worse)} of {len(comparison.cases)}"
    text += f", with {counted(unsure, 'case')} unsettled." if unsure else "."
    if shown := max(worse or comparison.cases, key=lambda paired: paired.ratio or 0, default=None):
        text += f" {describe_case(shown.case)} is {describe_paired(shown)}."
    return text


def _same_software(session: Session, alert: Alert) -> bool:
    at_good = RunRow.project_id == alert.project_id, RunRow.stream_id == alert.stream_id, RunRow.sha == alert.good_sha
    return all(software == alert.run.software for software in session.scalars(select(RunRow.software).where(*at_good)))


TASK = Task(_review)
