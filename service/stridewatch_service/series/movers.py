"""What moved between a point in the past and the newest run."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.comparison import compare_points
from stridewatch.moments import parse_moment
from stridewatch.patterns import parse_pattern
from stridewatch.schema.series import Movement
from stridewatch_service.errors import NotFound
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow
from stridewatch_service.runs.queries import list_streams
from stridewatch_service.series import mainline
from stridewatch_service.series.arrays import point_matrix, run_points
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.series.queries import load_series


@dataclass(frozen=True)
class Span:
    stream_id: int
    base: MainlineRun
    head: MainlineRun


def resolve_since(session: Session, project: Project, since: str) -> datetime:
    """The time of a date, a span such as `90d`, a tag or a commit."""
    names = RunRow.tags.contains([since])
    if re.fullmatch(r"[0-9a-f]{7,64}", since):
        names = or_(names, RunRow.sha.startswith(since))
    moment = parse_moment(since) or session.scalar(
        select(func.max(RunRow.ordered_at)).where(RunRow.project_id == project.id, names)
    )
    if moment is None:
        raise NotFound(f"{since[:100]!r} is no date or span, and no run has it as its tag or commit")
    return moment


def movers(session: Session, project: Project, since: datetime, pattern: str | None = None) -> list[Movement]:
    """Every series that moved beyond noise since then, the most slowed first and the most improved last."""
    wanted = parse_pattern(pattern or "*")
    spans = filter(None, (_span(session, stream.id, since) for stream in list_streams(session, project)))
    moved = [one for span in spans for one in _moved(session, span) if wanted.matches(one.series.case)]
    return sorted(moved, key=lambda one: (-one.ratio, one.series.id))


def _span(session: Session, stream_id: int, since: datetime) -> Span | None:
    """From the last whole run up to then, or the first one after, to the newest."""
    for kept in ([func.cardinality(RunRow.filters) == 0], []):
        if heads := mainline.newest(session, stream_id, 1, *kept):
            earlier = mainline.newest(session, stream_id, 1, RunRow.ordered_at <= since, *kept)
            base = earlier[0] if earlier else mainline.oldest(session, stream_id, *kept)
            return Span(stream_id, base, heads[0]) if base and base.id != heads[0].id else None
    return None


def _moved(session: Session, span: Span) -> list[Movement]:
    head = run_points(session, span.head.id)
    assert head is not None
    base = point_matrix(session, [span.base.id], head.series_ids)[0]
    machine = mainline.machine_of(session, span.stream_id, [span.base, span.head])
    # Whether a series moved does not depend on its direction, so only those that did are loaded.
    as_times = compare_points(base, head.points, np.zeros(len(base), bool), machine=machine)
    columns = np.flatnonzero(((as_times.low > 1) | (as_times.high < 1)) & np.isfinite(as_times.high))
    series = load_series(session, head.series_ids[columns])
    higher = np.zeros(len(base), bool)
    higher[columns] = [one.better == "higher" for one in series]
    effects = compare_points(base, head.points, higher, machine=machine)
    figures = np.stack([base["value"], head.points["value"], effects.ratio, effects.low, effects.high], axis=1)
    return [
        Movement(
            series=one,
            base_sha=span.base.sha,
            head_sha=span.head.sha,
            head_run_id=span.head.uuid,
            before=before,
            after=after,
            ratio=ratio,
            interval=(low, high),
        )
        for one, (before, after, ratio, low, high) in zip(series, figures[columns].tolist(), strict=True)
        if one.better != "neither"
    ]
