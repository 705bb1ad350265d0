"""The order of a project's runs: by ancestry, and by commit time only where that is silent.

A run's `ordered_at` is its commit's time, moved forward as far as it takes to follow the runs of its ancestors, much
as git corrects dates in its commit graph. So an index gives the order, whatever the clocks said. It holds across
streams, since history follows a case from one suite to another.
"""

from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Text, any_, bindparam, func, or_, select, update
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Session

from stridewatch_service.commits.queries import ancestor_edges, descendants
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.series.models import Summary

_TICK = timedelta(microseconds=1)
_DAWN = datetime(1970, 1, 1, tzinfo=UTC)
_NEAR, _FAR = 500, 10_000  # edges


class _Placed(NamedTuple):
    id: int
    sha: str
    ordered_at: datetime
    stream_id: int


_PLACED = select(*(getattr(RunRow, name) for name in _Placed._fields)).join(Summary)
_STREAMS = select(Stream.id).where(Stream.project_id == bindparam("project"))
_AT_ANY = (RunRow.project_id == bindparam("project")) & (RunRow.sha == any_(bindparam("shas", type_=ARRAY(Text))))
# Nothing but history has a say in the order of history.
_LEADING = _PLACED.where(or_(RunRow.mainline, ~bindparam("mainline", True))).with_only_columns(RunRow.ordered_at)
_LAST_OF = _LEADING.where(_AT_ANY).with_only_columns(func.max(RunRow.ordered_at))
_LAST_IN_STREAM = _LEADING.where(RunRow.stream_id == Stream.id).order_by(RunRow.ordered_at.desc()).limit(1)
_LAST = _STREAMS.with_only_columns(func.max(_LAST_IN_STREAM.correlate(Stream).scalar_subquery())).select_from(Stream)
_OWN_LAST = _LAST.where(Stream.id == bindparam("stream"))
_LASTS = select(_LAST.scalar_subquery(), _OWN_LAST.scalar_subquery(), _LAST_OF.scalar_subquery())
_MOVABLE = _PLACED.where(
    or_(_AT_ANY, RunRow.stream_id.in_(_STREAMS) & (RunRow.base_sha == bindparam("sha"))),
    RunRow.sha != bindparam("sha"),
    or_(~RunRow.mainline, bindparam("mainline", True)),
).order_by(RunRow.ordered_at, RunRow.sha)


def place_run(session: Session, row: RunRow) -> None:
    """Set `ordered_at` for a run that is about to enter its stream. Hold the stream's lock."""
    of_row = {"project": row.project_id, "stream": row.stream_id, "mainline": row.mainline, "sha": row.sha}
    last, last_in_stream, of_commit = session.execute(_LASTS, of_row | {"shas": [row.sha]}).one()
    time = row.commit_time
    if time > row.received_at:  # a date in the future says nothing, so the commit goes by its arrival
        time = (last_in_stream or last or _DAWN) + _TICK
    time = of_commit or time
    if last and last >= time and (floor := _last_ancestor(session, row, of_row)):
        time = max(time, floor + _TICK)
    row.ordered_at = time
    if (below := _descendants(session, row, of_row, _NEAR)) and below[0].ordered_at <= time:
        for stream_id in sorted({run.stream_id for run in below}):
            hold(session, Lock.STREAM, stream_id)
        _move_after(session, time, _descendants(session, row, of_row, _FAR))


def _last_ancestor(session: Session, row: RunRow, of_row: dict[str, object]) -> datetime | None:
    starts = {row.sha, row.base_sha or row.sha}
    for most in (_NEAR, _FAR):
        edges = ancestor_edges(session, row.project_id, list(starts), most)
        shas = (starts | {parent for _, parent in edges}) - {row.sha}
        last: datetime | None = session.scalar(_LAST_OF, of_row | {"shas": list(shas)})
        if last or len(edges) < most:
            break
    return last


def _descendants(session: Session, row: RunRow, of_row: dict[str, object], most: int) -> list[_Placed]:
    shas = list(descendants(session, row.project_id, row.sha, most))
    return list(map(_Placed._make, session.execute(_MOVABLE, of_row | {"shas": shas})))


def _move_after(session: Session, time: datetime, runs: list[_Placed]) -> None:
    """They keep their order, and the runs of one commit stay together."""
    moved = []
    for (_, was), of_commit in groupby(runs, lambda run: (run.sha, run.ordered_at)):
        if was > time:
            break
        time += _TICK
        moved += [{"id": run.id, "ordered_at": time} for run in of_commit]
    session.execute(update(RunRow), moved)
