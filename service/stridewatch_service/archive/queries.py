"""A project as the records of an export, a page at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from stridewatch.schema import archive
from stridewatch.schema.archive import AnyRecord, Record
from stridewatch.schema.base import Page
from stridewatch.schema.project import NewProject
from stridewatch_service.alerts.models import Alert
from stridewatch_service.alerts.queries import cases_of, events_of
from stridewatch_service.errors import Invalid
from stridewatch_service.fleet.models import TriggerRow
from stridewatch_service.projects.models import Project
from stridewatch_service.rules.models import RuleRow
from stridewatch_service.runs.content import load_run
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.arrays import run_points
from stridewatch_service.series.models import Change
from stridewatch_service.series.queries import finite, load_series
from stridewatch_service.verdicts.queries import load_verdict


def _fields(model: type[BaseModel], row: object, **others: object) -> dict[str, Any]:
    """A row's values for a record's fields of the same names."""
    return {name: others[name] if name in others else getattr(row, name) for name in model.model_fields}


def _with_series(
    session: Session, model: type[BaseModel], rows: Iterable[Any], **others: object
) -> list[dict[str, Any]]:
    """In an order that does not depend on the database's keys."""
    rows = list(rows)
    pairs = zip(load_series(session, [row.series_id for row in rows]), rows, strict=True)
    ordered = sorted(pairs, key=lambda pair: (pair[0].case.id, pair[0].unit, pair[0].timer, pair[1].kind))
    return [_fields(model, row, series=_fields(archive.SeriesKey, series), **others) for series, row in ordered]


def _rule(session: Session, row: RuleRow) -> AnyRecord:
    return archive.RuleRecord(**_fields(archive.RuleRecord, row, record="rule"))


def _trigger(session: Session, row: TriggerRow) -> AnyRecord:
    return archive.TriggerRecord(**_fields(archive.TriggerRecord, row, record="trigger"))


def _run(session: Session, row: RunRow) -> AnyRecord:
    verdict = load_verdict(session, row.id) if row.status else None
    changes = session.scalars(select(Change).where(Change.run_id == row.id))
    others = {
        "record": "run",
        "run": load_run(session, row),
        "posted_digest": row.posted_digest.hex() if row.posted_digest else None,
        "estimates": _estimates(session, row) if row.posted_digest else None,
        "verdict": None if verdict is None or verdict.confirming else verdict,
        "posted_by": row.posted_by and row.posted_by | {"token_id": None},
        "changes": _with_series(session, archive.ArchivedChange, changes),
    }
    return archive.RunRecord(**_fields(archive.RunRecord, row, **others))


def _estimates(session: Session, row: RunRow) -> list[tuple[float | None, float | None]] | None:
    own = run_points(session, row.id)
    return [(finite(point["level"]), finite(point["error"])) for point in own.points] if own else None


def _alert(session: Session, alert: Alert) -> AnyRecord:
    first_of_stream = select(RunRow.uuid).where(RunRow.stream_id == alert.stream_id).order_by(RunRow.id).limit(1)
    others = {
        "record": "alert",
        "run_id": alert.run.uuid,
        "now_with": None if alert.stream_id == alert.run.stream_id else session.scalar(first_of_stream),
        "cases": _with_series(
            session, archive.ArchivedCase, session.scalars(cases_of(session, alert).query), clear_runs=0
        ),
        "events": [_fields(archive.ArchivedEvent, event) for event in events_of(session, alert)],
    }
    return archive.AlertRecord(**_fields(archive.AlertRecord, alert, **others))


@dataclass(frozen=True)
class _Section:
    table: Any
    record: Callable[[Session, Any], AnyRecord]
    page_size: int
    run_key: Any = None  # the column that names the run that a row depends on


_SECTIONS = (
    _Section(RuleRow, _rule, 100),
    _Section(TriggerRow, _trigger, 100),
    _Section(RunRow, _run, 1, RunRow.id),
    _Section(Alert, _alert, 10, Alert.run_id),
)


def export_page(session: Session, project: Project, cursor: str | None) -> Page[Record]:
    """A cursor holds the newest run when the export began, the section, and the last key sent.

    Later runs and their alerts are left out, so that no alert cites a run that the file lacks.
    """
    if cursor is None:
        newest = session.scalar(select(func.max(RunRow.id)).where(RunRow.project_id == project.id)) or 0
        settings = NewProject(**_fields(NewProject, project))
        first = archive.ProjectRecord(record="project", format="stridewatch-project", version=1, settings=settings)
        return Page(items=[Record(first)], next=f"{newest}.0.0")
    newest, number, after = map(int, cursor.split("."))
    if number > len(_SECTIONS):
        raise Invalid("cursor: this service gave out no such cursor")
    if number == len(_SECTIONS):
        return Page(items=[Record(archive.EndRecord(record="end"))])
    section = _SECTIONS[number]
    query = select(section.table).where(section.table.project_id == project.id, section.table.id > after)
    if section.run_key is not None:
        query = query.where(section.run_key <= newest)
    rows = session.scalars(query.order_by(section.table.id).limit(section.page_size)).all()
    following = f"{newest}.{number}.{rows[-1].id}" if rows else f"{newest}.{number + 1}.0"
    return Page(items=[Record(section.record(session, row)) for row in rows], next=following)
