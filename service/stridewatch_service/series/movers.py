"""Which series have another level now than at a point in the past, and where they moved."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import ColumnElement, Tuple, func, select, tuple_
from sqlalchemy.orm import Session

from stridewatch.analysis.changes.ends import crossing, departures, middle_point, run_to_run_noise
from stridewatch.analysis.measurements.comparison import compare_points
from stridewatch.schema.series import Movement
from stridewatch_service.database.bulk import is_among
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow
from stridewatch_service.runs.queries import list_streams
from stridewatch_service.series import mainline
from stridewatch_service.series.arrays import Ids, point_matrix, run_points
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.series.models import Change, Summary
from stridewatch_service.series.queries import load_series
from stridewatch_service.series.since import Since

_PLACE = tuple_(RunRow.ordered_at, RunRow.id)
# A longer span is read at even intervals, which bounds a page's time.
_FEWEST_RUNS, _MOST_RUNS, _MOST_POINTS = 8, 40, 100_000


@dataclass(frozen=True)
class _Span:
    """`then` is the base with its two neighbours and `now` the newest three runs, where they exist. Oldest first."""

    stream_id: int
    kept: list[ColumnElement[bool]]
    base: MainlineRun
    then: list[MainlineRun]
    now: list[MainlineRun]

    @property
    def head(self) -> MainlineRun:
        return self.now[-1]


def movers(session: Session, project: Project, since: Since) -> list[Movement]:
    """Every series whose level moved since then, the most slowed first. Then those that only the newest run moved."""
    spans = filter(None, (_span(session, stream.id, since) for stream in list_streams(session, project)))
    moved = [one for span in spans for one in _moved(session, span)]
    return sorted(moved, key=lambda one: (one.newest_only, -one.ratio, one.series.id))


def _span(session: Session, stream_id: int, since: Since) -> _Span | None:
    """From the last whole run up to then, or the first one after, to the newest."""
    for kept in ([func.cardinality(RunRow.filters) == 0], []):
        if now := mainline.newest(session, stream_id, 3, *kept)[::-1]:
            base = since.last_run(session, stream_id, *kept) or mainline.oldest(session, stream_id, *kept)
            following = base and mainline.oldest(session, stream_id, _place(base) < _PLACE, *kept)
            if base is None or following is None:
                return None
            then = mainline.newest(session, stream_id, 3, _place(following) >= _PLACE, *kept)[::-1]
            return _Span(stream_id, kept, base, then, now)
    return None


def _place(run: MainlineRun) -> Tuple:
    return tuple_(run.ordered_at, run.id)


def _moved(session: Session, span: _Span) -> Iterator[Movement]:
    head = run_points(session, span.head.id)
    assert head is not None
    then, now = (
        point_matrix(session, [run.id for run in runs], head.series_ids, head.roster_id)
        for runs in (span.then, span.now)
    )
    before, level = middle_point(then, then[-2]), middle_point(now, head.points)
    machine = mainline.machine_of(session, span.stream_id, [*span.then, *span.now])
    # Only the series that pass their machine's noise are read further, for their own.
    columns = np.flatnonzero(np.logical_or(*departures(before, level, head.points, machine, 0)))
    if not len(columns):
        return
    ids, before, level, newest = head.series_ids[columns], before[columns], level[columns], head.points[columns]
    runs = _runs_of(session, span)
    most = int(np.clip(_MOST_POINTS // len(head.points), _FEWEST_RUNS, _MOST_RUNS))
    read = np.unique(np.linspace(0, len(runs) - 1, most).round().astype(int))
    values = point_matrix(session, [runs[at][0] for at in read], ids)["value"]
    noise = run_to_run_noise(values)
    shifted, jumped = departures(before, level, newest, machine, noise)
    after = np.where(shifted, level, newest)
    left, arrived = (read[rows].tolist() for rows in crossing(values, before["value"], after["value"]))
    steps = _steps(session, ids, runs) if len(read) < len(runs) else {}

    series = load_series(session, ids)
    higher = np.array([one.better == "higher" for one in series])
    effects = compare_points(before, after, higher, machine=machine, least_noise=noise)
    figures = np.stack([before["value"], after["value"], effects.ratio, effects.low, effects.high], axis=1).tolist()
    for at in np.flatnonzero(shifted | jumped).tolist():
        if series[at].better == "neither":
            continue
        good, bad = (left[at], arrived[at]) if shifted[at] else (len(runs) - 2, len(runs) - 1)
        within = [(sha, runs[row][1]) for row, sha in steps.get(series[at].id, ()) if good < row <= bad]
        good_sha, bad_sha = within[0] if len(within) == 1 else (runs[good][1], runs[bad][1])
        was, reached, ratio, low, high = figures[at]
        yield Movement(
            series=series[at],
            base_sha=span.base.sha,
            head_sha=span.head.sha,
            head_run_id=span.head.uuid,
            good_sha=good_sha,
            bad_sha=bad_sha,
            before=was,
            after=reached,
            ratio=ratio,
            interval=(low, high),
            newest_only=not shifted[at],
        )


def _runs_of(session: Session, span: _Span) -> list[tuple[int, str]]:
    """Each one's id and commit, from the base to the head."""
    within = RunRow.stream_id == span.stream_id, RunRow.mainline, _PLACE.between(_place(span.base), _place(span.head))
    query = select(RunRow.id, RunRow.sha).join(Summary).where(*within, *span.kept)
    return [(key, sha) for key, sha in session.execute(query.order_by(RunRow.ordered_at, RunRow.id))]


def _steps(session: Session, series_ids: Ids, runs: list[tuple[int, str]]) -> dict[int, list[tuple[int, str]]]:
    """Each series' stored steps, as a place among the runs and the commit before it. They were sought in every run."""
    places = {key: at for at, (key, _) in enumerate(runs)}
    query = select(Change).where(is_among(Change.series_id, series_ids), Change.kind == "step")
    steps: dict[int, list[tuple[int, str]]] = {}
    for series_id, run_id, good_sha in session.execute(
        query.with_only_columns(Change.series_id, Change.run_id, Change.good_sha)
    ):
        if run_id in places:
            steps.setdefault(series_id, []).append((places[run_id], good_sha))
    return steps
