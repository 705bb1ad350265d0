"""Joining the stored shards of a commit into one run."""

from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from stridewatch.errors import InputError
from stridewatch.schema.run import PostedRun, parse_shard
from stridewatch.shards import absent_shards, join_shards, joined_id
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.errors import Invalid
from stridewatch_service.runs.content import load_run
from stridewatch_service.runs.models import RunRow

_SHARED = ("project_id", "stream_id", "sha", "branch", "dirty", "pull_request")


def joined_run(session: Session, row: RunRow) -> PostedRun | None:
    """The run that a shard makes with the newest of each of the others, once all are there."""
    if row.shard is None:
        return None
    hold(session, Lock.STREAM, row.stream_id)  # or the last two could each miss the other
    count = f"/{parse_shard(row.shard)[1]}"
    shards = {one.shard: one for one in _alike(session, row) if one.shard and one.shard.endswith(count)}
    if absent_shards(list(shards)):
        return None
    try:
        return join_shards([load_run(session, one) for one in shards.values()])
    except InputError as error:
        raise Invalid(str(error)) from None


def bound_up_with(session: Session, row: RunRow) -> list[RunRow]:
    """The runs that a shard was joined into, or the shards that a run was joined from."""
    bound: list[RunRow] = []
    sets: defaultdict[int, dict[str, RunRow]] = defaultdict(dict)  # by the number of shards
    for one in _alike(session, row):
        if one.shard:
            sets[parse_shard(one.shard)[1]][one.shard] = one
        for members in (list(shards.values()) for shards in sets.values()):
            if one.uuid == joined_id([member.uuid for member in members]):
                bound += members if one is row else [one] if row in members else []
    return bound


def _alike(session: Session, row: RunRow) -> list[RunRow]:
    """The standing runs of the same commit and scope, oldest first."""
    query = select(RunRow).filter_by(retraction=None, **{name: getattr(row, name) for name in _SHARED})
    return [one for one in session.scalars(query.order_by(RunRow.id)) if _scope(one) == _scope(row)]


def _scope(row: RunRow) -> object:
    return set(row.filters), set(row.layouts), row.narrowed, (row.posted_by or {}).get("role") == "pull_request"
