"""A stored run as judging reads it: its results are records, and hold no samples."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, cast

import msgspec
import numpy as np
from msgspec.structs import force_setattr
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.points import Points, summarize
from stridewatch.schema.run import PostedRun, Result
from stridewatch_service.database.packing import unpack
from stridewatch_service.runs.content import PackedRun, load_packed, pack_blocks, unpack_block
from stridewatch_service.runs.models import RunRow
from stridewatch_service.runs.records import read_records

_NO_SAMPLES: Any = ()


def read_block(block: bytes) -> list[Result]:
    try:
        return read_records(unpack(block))
    except msgspec.DecodeError:
        # Results are stored as posted, and the schema takes spellings such as `1e6` for a count.
        return read_records(unpack(pack_blocks(unpack_block(block))[0]))


def load_facts(session: Session, row: RunRow) -> PostedRun:
    packed = load_packed(session, row)
    return _facts(packed, map(read_block, packed.blocks))


def load_summarized(session: Session, row: RunRow) -> tuple[PostedRun, Points]:
    """The run, and the points that its samples come to."""
    packed, points = load_packed(session, row), []

    def summarized(block: bytes) -> list[Result]:
        results = read_block(block)
        points.append(summarize(results))
        return results

    return _facts(packed, map(summarized, packed.blocks)), np.concatenate(points)


def _facts(packed: PackedRun, blocks: Iterator[list[Result]]) -> PostedRun:
    results: list[Result] = []
    shared: Callable[[Any], Any] = lru_cache(maxsize=1_000)(lambda value: value)  # among neighbours
    for block in blocks:
        for result in block:
            result.samples, result.unit, result.bytes = _NO_SAMPLES, shared(result.unit), shared(result.bytes)
            result.operands = shared(result.operands)
            for launch in result.launches:
                force_setattr(cast(msgspec.Struct, launch), "name", shared(launch.name))
        results += block
    return packed.head.model_copy(update={"results": results})
