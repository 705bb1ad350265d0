"""The run that stands for a stream, or for a series, now."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, ScalarSelect, exists, func, select
from sqlalchemy.orm import Session, aliased

from stridewatch.analysis.measurements.points import ABSENT
from stridewatch.schema.series import SeriesInfo
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.series.arrays import series_points
from stridewatch_service.series.models import Summary

_SEARCHED_RUNS = 200
_Run = aliased(RunRow)


def _newest(*conditions: ColumnElement[bool]) -> ScalarSelect[int]:
    query = select(_Run.id).where(_Run.stream_id == Stream.id, _Run.retraction.is_(None), *conditions)
    return query.order_by(_Run.ordered_at.desc(), _Run.id.desc()).limit(1).correlate(Stream).scalar_subquery()


def latest_runs(session: Session, project: Project, branch: str = "") -> Sequence[RunRow]:
    """A run for each stream, newest first. Those of the default branch, judged and unfiltered, are preferred.

    With a `branch`, only that branch's runs count.
    """
    if branch and branch != project.default_branch:
        on_branch: ColumnElement[bool] = _Run.branch == branch
    else:
        on_branch = _Run.mainline.expression
    judged = exists().where(Summary.run_id == _Run.id)
    whole = func.cardinality(_Run.filters) == 0
    choices = [_newest(on_branch, judged, whole), _newest(on_branch, judged), _newest(on_branch)]
    chosen = select(func.coalesce(*choices, None if branch else _newest())).where(Stream.project_id == project.id)
    ids = session.scalars(chosen).all()
    query = select(RunRow).where(RunRow.id.in_(ids)).order_by(RunRow.ordered_at.desc(), RunRow.id.desc())
    return session.scalars(query).all()


def latest_run_with(session: Session, series: SeriesInfo) -> RunRow | None:
    """For a series that the default branch has never run."""
    recent = select(RunRow.id).where(RunRow.stream_id == series.stream_id).order_by(RunRow.ordered_at.desc())
    ids = session.scalars(recent.limit(_SEARCHED_RUNS)).all()
    statuses = series_points(session, ids, series.id)["status"]
    found = next((key for key, status in zip(ids, statuses, strict=True) if status != ABSENT), None)
    return session.get(RunRow, found) if found else None
