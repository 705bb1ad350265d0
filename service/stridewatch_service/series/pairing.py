"""Finding runs that two sides of a comparison have in common."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session, aliased

from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.series.arrays import ID
from stridewatch_service.series.models import Roster, Series, Summary

_MOST_ROSTERS = 100


def _preferred(stream_id: int) -> Select[RunRow]:
    """A stream's judged runs: the default branch's first, whole ones before filtered ones, then the newest."""
    query = select(RunRow).join(Summary).where(RunRow.stream_id == stream_id, RunRow.retraction.is_(None))
    filtered = func.cardinality(RunRow.filters) > 0
    return query.order_by(RunRow.mainline.desc(), filtered, RunRow.ordered_at.desc(), RunRow.id.desc())


def impls_of(session: Session, project: Project) -> list[str]:
    query = select(Series.impl).join(Stream).where(Stream.project_id == project.id).distinct()
    return sorted(session.scalars(query))


def newest_with_impls(session: Session, stream_id: int, impls: Collection[str]) -> RunRow | None:
    of_stream = select(Series.id).where(Series.stream_id == stream_id)
    wanted = [session.scalars(of_stream.where(Series.impl == impl)).all() for impl in impls]
    if not all(wanted):
        return None
    rosters = select(Roster.id, Roster.series_ids).where(Roster.stream_id == stream_id).order_by(Roster.id.desc())
    having = [
        key
        for key, roster in session.execute(rosters.limit(_MOST_ROSTERS))
        if all(np.isin(np.frombuffer(roster, ID), ids).any() for ids in wanted)
    ]
    return session.scalar(_preferred(stream_id).where(Summary.roster_id.in_(having)).limit(1))


def run_of_commit(session: Session, stream_id: int, sha: str) -> RunRow | None:
    return session.scalar(_preferred(stream_id).where(RunRow.sha == sha, ~RunRow.dirty).limit(1))


def newest_also_run_in(session: Session, stream_id: int, other_stream_id: int) -> RunRow | None:
    """The stream's newest run of a commit that the other stream has run too."""
    other = aliased(RunRow)
    commits = select(other.sha).where(other.stream_id == other_stream_id, other.retraction.is_(None), ~other.dirty)
    return session.scalar(_preferred(stream_id).where(RunRow.sha.in_(commits), ~RunRow.dirty).limit(1))
