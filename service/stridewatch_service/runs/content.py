"""A run's content, to and from its stored form."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec
from pydantic import TypeAdapter
from sqlalchemy.orm import Session

from stridewatch.schema.run import PostedRun, Result
from stridewatch_service.database.bulk import fetch_binary
from stridewatch_service.database.packing import pack, unpack
from stridewatch_service.runs.cases import parse_result
from stridewatch_service.runs.models import BLOCK_SIZE, RunRow

_RESULTS = TypeAdapter(list[Result])
_RAW_RESULTS = msgspec.json.Decoder(list[msgspec.Raw])
_HEADER_AND_BLOCKS = """
    SELECT -1, header FROM runs WHERE id = %s UNION ALL SELECT number, data FROM result_blocks WHERE run_id = %s
    ORDER BY 1
"""
_HEADER_AND_FIRST_BLOCK = "SELECT header, data FROM runs JOIN result_blocks ON run_id = id WHERE id = %s AND number = 0"
_canonical = json.JSONEncoder(sort_keys=True).encode


@dataclass(frozen=True)
class PackedRun:
    """A valid run as it is stored. `head` is the run with only its first result."""

    head: PostedRun
    header: bytes
    blocks: list[bytes]
    result_count: int

    def results(self) -> Iterator[Result]:
        for block in self.blocks:
            yield from unpack_block(block)

    def digest(self) -> bytes:
        """Equal for runs that say the same, whatever the order of their keys or the defaults that they spell out."""
        header = self.head.model_dump(mode="json", exclude_defaults=True, exclude={"results"})
        digest = hashlib.sha256(_canonical(header).encode())
        for result in self.results():
            digest.update(
                _canonical(result.model_dump(mode="json", exclude_defaults=True, exclude_unset=True)).encode()
            )
        return digest.digest()


def pack_header(run: PostedRun) -> bytes:
    return pack(run.model_dump_json(exclude_unset=True, exclude={"results"}).encode())


def pack_blocks(results: list[Result]) -> list[bytes]:
    starts = range(0, len(results), BLOCK_SIZE)
    return [pack(_RESULTS.dump_json(results[start : start + BLOCK_SIZE], exclude_unset=True)) for start in starts]


def pack_run(run: PostedRun) -> PackedRun:
    head = run.model_copy(update={"results": run.results[:1]})
    return PackedRun(head, pack_header(run), pack_blocks(run.results), len(run.results))


def unpack_block(block: bytes) -> list[Result]:
    return [parse_result(spelled) for spelled in _RAW_RESULTS.decode(unpack(block))]


def _stored(session: Session, row: RunRow) -> tuple[bytes, list[bytes]]:
    header, *blocks = (data for _, data in fetch_binary(session, _HEADER_AND_BLOCKS, row.id, row.id))
    return header, blocks


def _joined(header: bytes, blocks: Iterable[bytes]) -> Iterator[bytes]:
    yield unpack(header)[:-1] + b',"results":['
    for number, block in enumerate(blocks):
        yield (b"," if number else b"") + unpack(block)[1:-1]
    yield b"]}"


def stream_run_json(session: Session, row: RunRow) -> Iterator[bytes]:
    """The run as posted, put together without being parsed. The chunks may be taken after the session ends."""
    return _joined(*_stored(session, row))


def load_packed(session: Session, row: RunRow) -> PackedRun:
    header, blocks = _stored(session, row)
    return PackedRun(_head(header, blocks[0]), header, blocks, row.result_count)


def load_head(session: Session, row: RunRow) -> PostedRun:
    """The run with only its first result."""
    return _head(*fetch_binary(session, _HEADER_AND_FIRST_BLOCK, row.id)[0])


def _head(header: bytes, first_block: bytes) -> PostedRun:
    first = bytes(_RAW_RESULTS.decode(unpack(first_block))[0])
    return PostedRun.model_validate_json(b'%b,"results":[%b]}' % (unpack(header)[:-1], first))


def load_run(session: Session, row: RunRow) -> PostedRun:
    packed = load_packed(session, row)
    return packed.head.model_copy(update={"results": list(packed.results())})


def load_results(session: Session, row: RunRow, positions: Sequence[int]) -> list[Result]:
    """Some of a run's results, reading only the blocks that hold them and parsing no other result."""
    numbers = sorted({int(position) // BLOCK_SIZE for position in positions})
    query = "SELECT number, data FROM result_blocks WHERE run_id = %s AND number = ANY(%s)"
    blocks = {at: _RAW_RESULTS.decode(unpack(data)) for at, data in fetch_binary(session, query, row.id, numbers)}
    return [parse_result(blocks[at // BLOCK_SIZE][at % BLOCK_SIZE]) for at in positions]
