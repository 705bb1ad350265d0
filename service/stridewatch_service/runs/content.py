"""A run's content, to and from its stored form."""

import hashlib
import json
from collections.abc import Sequence

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session

from stridewatch.schema.run import PostedRun, Result
from stridewatch_service.database.packing import pack, unpack
from stridewatch_service.runs.models import BLOCK_SIZE, ResultBlock, RunRow

_RESULTS = TypeAdapter(list[Result])


def pack_header(run: PostedRun) -> bytes:
    return pack(run.model_dump_json(exclude_unset=True, exclude={"results"}).encode())


def pack_blocks(results: list[Result]) -> list[bytes]:
    starts = range(0, len(results), BLOCK_SIZE)
    return [pack(_RESULTS.dump_json(results[start : start + BLOCK_SIZE], exclude_unset=True)) for start in starts]


def run_json(session: Session, row: RunRow) -> bytes:
    """The run as posted, put together without being parsed."""
    header = unpack(session.execute(select(RunRow.header).where(RunRow.id == row.id)).scalar_one())
    blocks = session.scalars(select(ResultBlock.data).where(ResultBlock.run_id == row.id).order_by(ResultBlock.number))
    return b'%b,"results":[%b]}' % (header[:-1], b",".join(unpack(block)[1:-1] for block in blocks))


def load_run(session: Session, row: RunRow) -> PostedRun:
    return PostedRun.model_validate_json(run_json(session, row))


def load_results(session: Session, row: RunRow, positions: Sequence[int]) -> list[Result]:
    """Some of a run's results, reading only the blocks that hold them."""
    wanted = ResultBlock.number.in_({position // BLOCK_SIZE for position in positions})
    stored = session.execute(select(ResultBlock.number, ResultBlock.data).where(ResultBlock.run_id == row.id, wanted))
    blocks = {number: _RESULTS.validate_json(unpack(data)) for number, data in stored}
    return [blocks[position // BLOCK_SIZE][position % BLOCK_SIZE] for position in positions]


def content_digest(run: PostedRun) -> bytes:
    """Equal for runs that say the same, whatever the order of their keys or the defaults that they spell out."""
    content = run.model_dump(mode="json", exclude_defaults=True)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()
