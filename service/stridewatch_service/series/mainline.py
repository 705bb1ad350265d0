"""The runs of the default branch that have entered history, by commit time."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, Select, exists, select
from sqlalchemy.orm import Session

from stridewatch.analysis import priors
from stridewatch.analysis.past import PastRun
from stridewatch.schema.run import Source
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.series.models import Summary


class MainlineRun(NamedTuple):
    """The few columns of a run that history needs, which load far quicker than its row."""

    id: int
    uuid: UUID
    sha: str
    branch: str | None
    commit_time: datetime
    card: str | None
    software: dict[str, str]
    filters: list[str]
    source: Source

    def as_past(self) -> PastRun:
        return PastRun(self.sha, self.card, self.software)


def machine_of(session: Session, stream_id: int, runs: Sequence[MainlineRun]) -> priors.Machine:
    """The noise to assume between these runs: that of the least steady, where some were imported."""
    kind = session.get_one(Stream, stream_id).device_kind
    return max((priors.machine_for(run.source, kind) for run in runs), key=lambda machine: machine.process)


def _select(stream_id: int, *conditions: ColumnElement[bool]) -> Select[Any]:
    columns = [getattr(RunRow, name) for name in MainlineRun._fields]
    entered = exists().where(Summary.run_id == RunRow.id)
    return select(*columns).where(RunRow.stream_id == stream_id, RunRow.mainline, entered, *conditions)


def newest(session: Session, stream_id: int, most: int, *conditions: ColumnElement[bool]) -> list[MainlineRun]:
    """Newest first."""
    query = _select(stream_id, *conditions).order_by(RunRow.commit_time.desc(), RunRow.id.desc()).limit(most)
    return [MainlineRun._make(row) for row in session.execute(query)]


def oldest(session: Session, stream_id: int, *conditions: ColumnElement[bool]) -> MainlineRun | None:
    row = session.execute(_select(stream_id, *conditions).order_by(RunRow.commit_time, RunRow.id).limit(1)).first()
    return MainlineRun._make(row) if row else None
