"""Giving back space: thinning old runs' samples, and deleting the runs of stale branches.

Each run is done in a transaction of its own, so the service can go on working and an interrupted prune loses nothing.
"""

import statistics
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, and_, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session, aliased

from stridewatch.schema.run import Result
from stridewatch_service.alerts.models import Alert
from stridewatch_service.database.base import Base
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.jobs.models import UNFINISHED, Job
from stridewatch_service.runs.actions import write_blocks
from stridewatch_service.runs.content import load_packed, pack_blocks, pack_header, unpack_block
from stridewatch_service.runs.models import ResultBlock, RunRow
from stridewatch_service.series.models import Summary

THINNED = "This run has been thinned: a result that had over five samples now has five quantiles of them."
# The middle of each fifth, which keeps the median exactly and the spread nearly.
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_WARNINGS = 100


def to_thin(before: datetime) -> ColumnElement[bool]:
    """Judged runs that arrived before then, less those that are tagged or that an alert cites."""
    cited = or_(
        exists().where(Alert.stream_id == RunRow.stream_id, Alert.run_id == RunRow.id),
        exists().where(Alert.stream_id == RunRow.stream_id, RunRow.sha.in_([Alert.good_sha, Alert.bad_sha])),
    )
    summarized = exists().where(Summary.run_id == RunRow.id)
    return and_(_settled_before(before), RunRow.posted_digest.is_(None), summarized, ~cited)


def to_delete(before: datetime) -> ColumnElement[bool]:
    """Untagged runs outside history, whose branch has had no such run since then, and to which nothing refers.

    A retracted run stays, as the record of what was posted and by whom.
    """
    later = aliased(RunRow)
    active = exists().where(
        later.project_id == RunRow.project_id,
        later.branch == RunRow.branch,
        ~later.mainline,
        later.received_at >= before,
    )
    awaited = exists().where(Job.run_id == RunRow.id, Job.state.in_(UNFINISHED))
    references = [
        exists().where(key.parent == RunRow.id)
        for table in Base.metadata.tables.values()
        for key in table.foreign_keys
        if key.column.table is RunRow.__table__ and key.ondelete is None
    ]
    return and_(
        _settled_before(before), ~RunRow.mainline, RunRow.retraction.is_(None), ~active, ~awaited, ~or_(*references)
    )


def _settled_before(before: datetime) -> ColumnElement[bool]:
    return and_(RunRow.received_at < before, RunRow.status.is_not(None), func.cardinality(RunRow.tags) == 0)


def find_runs(session: Session, project_id: int | None, condition: ColumnElement[bool]) -> Sequence[int]:
    query = select(RunRow.id).where(condition).order_by(RunRow.id)
    return session.scalars(query if project_id is None else query.where(RunRow.project_id == project_id)).all()


def _claim(session: Session, run_id: int, condition: ColumnElement[bool]) -> RunRow | None:
    """The run, if the condition still holds now that nothing is judging its stream."""
    stream_id = session.scalar(select(RunRow.stream_id).where(RunRow.id == run_id))
    hold(session, Lock.STREAM, stream_id or 0)
    return session.scalar(select(RunRow).where(RunRow.id == run_id, condition))


def delete_run(session: Session, run_id: int, condition: ColumnElement[bool]) -> bool:
    if row := _claim(session, run_id, condition):
        session.delete(row)
    return row is not None


def thin_run(session: Session, run_id: int, condition: ColumnElement[bool]) -> bool:
    if (row := _claim(session, run_id, condition)) is None:
        return False
    packed = load_packed(session, row)
    head = packed.head.model_copy(update={"warnings": [THINNED, *packed.head.warnings][:_MOST_WARNINGS]})
    blocks = [pack_blocks([_thinned(result) for result in unpack_block(block)])[0] for block in packed.blocks]
    session.execute(delete(ResultBlock).where(ResultBlock.run_id == row.id))
    write_blocks(session, row, blocks)
    session.execute(
        update(RunRow).where(RunRow.id == row.id).values(header=pack_header(head), posted_digest=packed.digest())
    )
    return True


def _thinned(result: Result) -> Result:
    if (count := len(result.samples)) > len(_QUANTILES):
        ordered = sorted(result.samples)
        result.samples = [
            statistics.median(ordered) if share == 0.5 else ordered[int(share * count)] for share in _QUANTILES
        ]
    return result
