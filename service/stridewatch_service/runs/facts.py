"""A stored run as judging reads it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import msgspec
import numpy as np
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.points import Points, summarize
from stridewatch.schema.run import Device, Source
from stridewatch_service.database.packing import unpack
from stridewatch_service.runs.content import PackedRun, load_packed, pack_blocks, unpack_block
from stridewatch_service.runs.models import RunRow
from stridewatch_service.runs.records import OperandRecord, ResultRecord, read_records


@dataclass
class RunFacts:
    """Its results hold no samples."""

    results: list[ResultRecord]
    device: Device
    timer: str
    filters: list[str]
    reference: str
    source: Source
    software: dict[str, str]
    copy_gbps: float | None
    warnings: list[str]


def read_block(block: bytes) -> list[ResultRecord]:
    try:
        return read_records(unpack(block))
    except msgspec.DecodeError:
        # Results are stored as posted, and the schema takes spellings such as `1e6` for a count.
        return read_records(unpack(pack_blocks(unpack_block(block))[0]))


def load_facts(session: Session, row: RunRow) -> RunFacts:
    packed = load_packed(session, row)
    return _facts(packed, map(read_block, packed.blocks))


def load_summarized(session: Session, row: RunRow) -> tuple[RunFacts, Points]:
    """The run, and the points that its samples come to."""
    packed, points = load_packed(session, row), []

    def summarized(block: bytes) -> list[ResultRecord]:
        results = read_block(block)
        points.append(summarize(results))
        return results

    return _facts(packed, map(summarized, packed.blocks)), np.concatenate(points)


def _facts(packed: PackedRun, blocks: Iterator[list[ResultRecord]]) -> RunFacts:
    run = RunFacts([], *(getattr(packed.head, field.name) for field in fields(RunFacts)[1:]))
    alike: dict[tuple[OperandRecord, ...], tuple[OperandRecord, ...]] = {}  # every impl of a case has the same
    for block in blocks:
        for result in block:
            result.samples, result.operands = (), alike.setdefault(result.operands, result.operands)
        run.results += block
    return run
