"""Joining the stored shards of a commit into one run."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from stridewatch.errors import InputError
from stridewatch.schema.run import PostedRun, parse_shard
from stridewatch.shards import absent_shards, join_shards
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.errors import Invalid
from stridewatch_service.runs.content import load_run
from stridewatch_service.runs.models import RunRow

_SHARED = ("stream_id", "sha", "branch", "dirty", "pull_request")


def joined_run(session: Session, row: RunRow) -> PostedRun | None:
    """The run that a shard makes with the newest of each of the others, once all are there."""
    if row.shard is None:
        return None
    hold(session, Lock.STREAM, row.stream_id)  # or the last two could each miss the other
    of_set = RunRow.project_id == row.project_id, RunRow.shard.endswith(f"/{parse_shard(row.shard)[1]}")
    query = select(RunRow).where(*of_set).filter_by(**{name: getattr(row, name) for name in _SHARED})
    shards = {str(one.shard): one for one in session.scalars(query.order_by(RunRow.id)) if _scope(one) == _scope(row)}
    if absent_shards(list(shards)):
        return None
    try:
        return join_shards([load_run(session, one) for one in shards.values()])
    except InputError as error:
        raise Invalid(str(error)) from None


def _scope(row: RunRow) -> object:
    return set(row.filters), set(row.layouts), row.narrowed
