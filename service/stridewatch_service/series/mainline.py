"""The runs of the default branch that have entered history, in the order of their commits."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, Select, bindparam, select
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements import priors
from stridewatch.analysis.measurements.history import EarlierRun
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
    ordered_at: datetime
    card: str | None
    software: dict[str, str]
    filters: list[str]
    layouts: list[str]
    narrowed: dict[str, list[str]]
    shard: str | None
    source: Source
    reference: str
    roster_id: int

    def as_earlier(self) -> EarlierRun:
        return EarlierRun(self.sha, self.card, self.software, reference=self.reference)


def machine_of(session: Session, stream_id: int, runs: Sequence[MainlineRun]) -> priors.Machine:
    """The noise to assume between these runs: that of the least steady, where some were imported."""
    stream = session.get_one(Stream, stream_id)
    machines = (priors.machine_for(run.source, stream.device_kind, stream.timer) for run in runs)
    return max(machines, key=lambda machine: machine.process)


_SUMMARIZED = select(*(getattr(RunRow, name) for name in MainlineRun._fields[:-1]), Summary.roster_id).join(Summary)
_ENTERED = _SUMMARIZED.where(RunRow.stream_id == bindparam("stream"), RunRow.mainline)
NEWEST = _ENTERED.order_by(RunRow.ordered_at.desc(), RunRow.id.desc()).limit(bindparam("most"))


def fetch(session: Session, query: Select[Any], stream_id: int, most: int, **values: object) -> list[MainlineRun]:
    """The runs of a query that was made from NEWEST, with the values of its own parameters."""
    return [
        MainlineRun._make(row) for row in session.execute(query, {"stream": stream_id, "most": most} | values).all()
    ]


def newest(session: Session, stream_id: int, most: int, *conditions: ColumnElement[bool]) -> list[MainlineRun]:
    """Newest first."""
    return fetch(session, NEWEST.where(*conditions), stream_id, most)


def as_history(session: Session, run_id: int) -> MainlineRun | None:
    """Any one run, on whatever branch, to be judged against. None until it is first judged."""
    row = session.execute(_SUMMARIZED.where(RunRow.id == run_id)).first()
    return MainlineRun._make(row) if row else None


def oldest(session: Session, stream_id: int, *conditions: ColumnElement[bool]) -> MainlineRun | None:
    query = _ENTERED.where(*conditions).order_by(RunRow.ordered_at, RunRow.id).limit(1)
    row = session.execute(query, {"stream": stream_id}).first()
    return MainlineRun._make(row) if row else None
