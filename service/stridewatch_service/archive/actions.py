"""Restoring the records of an export. Each returns whether it added anything, and none notifies anyone."""

import re
from datetime import UTC, datetime
from functools import singledispatch
from uuid import UUID

import numpy as np
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.points import summarize
from stridewatch.cases import describe_case
from stridewatch.schema import archive
from stridewatch_service.alerts.actions import last_run_id
from stridewatch_service.alerts.models import Alert, AlertCaseRow, AlertEventRow
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.errors import Invalid
from stridewatch_service.fleet.models import TriggerRow
from stridewatch_service.projects.models import Project
from stridewatch_service.rules.models import RuleRow
from stridewatch_service.runs.actions import store_run
from stridewatch_service.runs.models import RunRow
from stridewatch_service.runs.queries import get_run
from stridewatch_service.series.actions import enter_run, series_digest
from stridewatch_service.series.models import Change, Series, Summary
from stridewatch_service.verdicts.actions import queue_judging, store_verdict
from stridewatch_service.verdicts.models import VerdictRow
from stridewatch_service.verdicts.queries import load_verdict


@singledispatch
def restore(record: object, session: Session, project: Project) -> bool:
    raise TypeError(f"{type(record).__name__} has no way to be restored")


@restore.register
def _settings(record: archive.ProjectRecord, session: Session, project: Project) -> bool:
    # A project that is in use keeps its own: a restore must never make its runs public.
    if not session.scalar(select(exists().where(RunRow.project_id == project.id))):
        for name, value in record.settings.model_dump(exclude={"name"}).items():
            setattr(project, name, value)
    return False


@restore.register
def _rule(record: archive.RuleRecord, session: Session, project: Project) -> bool:
    values = {"project_id": project.id, "rule": record.rule.model_dump(mode="json"), "created_at": record.created_at}
    if session.scalar(select(RuleRow.id).filter_by(**values).limit(1)):
        return False
    lapsed = record.rule.expires is not None and record.rule.expires <= datetime.now(UTC)
    session.add(RuleRow(**values, created_by=record.created_by, lapsed=lapsed))
    return True


@restore.register
def _trigger(record: archive.TriggerRecord, session: Session, project: Project) -> bool:
    values = {"project_id": project.id, "trigger": record.trigger.model_dump(mode="json")}
    if session.scalar(select(TriggerRow.id).filter_by(**values).limit(1)):
        return False
    session.add(TriggerRow(**values, next_at=record.next_at, created_by=record.created_by))
    return True


@restore.register
def _run(record: archive.RunRecord, session: Session, project: Project) -> bool:
    row, created = store_run(session, project, record.run, record.posted_by)
    if not created:
        return False
    hold(session, Lock.STREAM, row.stream_id)
    row.received_at, row.mainline = record.received_at, record.mainline and not record.retraction
    row.retraction = record.retraction.model_dump(mode="json") if record.retraction else None
    row.posted_digest = bytes.fromhex(record.posted_digest) if record.posted_digest else None
    points = summarize(record.run.results)
    if record.estimates:
        points["level"], points["error"] = np.array(record.estimates, float).T
    enter_run(session, row, record.run, points)
    session.get_one(Summary, row.id).examined = True
    if verdict := record.verdict:
        if any(not 0 <= (one.position or 0) < row.result_count for one in verdict.findings + verdict.doubts):
            raise Invalid("verdict: a finding's position is outside the run")
        store_verdict(session, row, verdict, _run_key(session, project, verdict.baseline and verdict.baseline.run_id))
    for change in record.changes:
        series_id = _series_id(session, row, change.series)
        session.merge(Change(run_id=row.id, series_id=series_id, **change.model_dump(exclude={"series"})))
    return True


@restore.register
def _alert(record: archive.AlertRecord, session: Session, project: Project) -> bool:
    first, run = (get_run(session, project, key) for key in (record.run_id, record.now_with or record.run_id))
    hold(session, Lock.STREAM, run.stream_id)
    identity = record.model_dump(include={"kind", "title", "message", "created_at"})
    if session.scalar(select(Alert.id).filter_by(stream_id=run.stream_id, **identity).limit(1)):
        return False
    cases = {(_series_id(session, run, case.series), case.kind, case.metric): case for case in record.cases}
    alert = Alert(
        project_id=project.id,
        stream_id=run.stream_id,
        run=first,
        case_count=len({series_id for series_id, *_ in cases}),
        **record.model_dump(exclude={"record", "run_id", "now_with", "cases", "events"}),
    )
    if record.bisected is None:
        _read_from_trail(alert, record)
    if alert.decision == "fixed":
        alert.decided_after = last_run_id(session, run.stream_id)
    session.add(alert)
    session.flush()
    for (series_id, *_), case in cases.items():
        row = AlertCaseRow(alert_id=alert.id, series_id=series_id, **case.model_dump(exclude={"series", "clear_runs"}))
        if case.from_history is None:
            row.from_history = bool(re.search(r" (stepped|crept over \d+ runs) from ", case.message))
        session.add(row)
    session.add_all(AlertEventRow(alert_id=alert.id, **event.model_dump()) for event in record.events)
    return True


def _read_from_trail(alert: Alert, record: archive.AlertRecord) -> None:
    """An export of 0.1.0 has these facts only in words."""
    notes = [event.note or "" for event in record.events]
    last_move = next((event.note or "" for event in reversed(record.events) if event.state), "")
    alert.bisected = any(re.match(r"Job \d+ bisected it", note) for note in notes)
    alert.decision = (
        None if alert.state in ("open", "muted") or last_move.startswith(("Its run no", "No longer")) else alert.state
    )


@restore.register
def _end(record: archive.EndRecord, session: Session, project: Project) -> bool:
    """With every run in place, link the baselines that came after their runs, and judge what had no verdict."""
    in_project = RunRow.project_id == project.id
    unlinked = select(VerdictRow).join(RunRow, RunRow.id == VerdictRow.run_id)
    for stored in session.scalars(unlinked.where(in_project, VerdictRow.baseline_id.is_(None))).all():
        verdict = load_verdict(session, stored.run_id)
        stored.baseline_id = _run_key(session, project, verdict and verdict.baseline and verdict.baseline.run_id)
    for row in session.scalars(select(RunRow).where(in_project, RunRow.status.is_(None)).order_by(RunRow.id)).all():
        queue_judging(session, row)
    return False


def _run_key(session: Session, project: Project, run_id: object) -> int | None:
    if not isinstance(run_id, UUID):
        return None
    return session.scalar(select(RunRow.id).where(RunRow.project_id == project.id, RunRow.uuid == run_id))


def _series_id(session: Session, run: RunRow, key: archive.SeriesKey) -> int:
    digest = series_digest(key.case.id, key.unit, key.timer)
    found = session.scalar(select(Series.id).where(Series.stream_id == run.stream_id, Series.digest == digest))
    if found is None:
        raise Invalid(f"series: no restored run has {describe_case(key.case)}")
    return found
