"""Checking a posted run one result at a time, so that a large one is never in memory as objects."""

import contextlib
from collections.abc import Iterator, Sequence

import msgspec
from pydantic import ValidationError

from stridewatch.errors import field_path
from stridewatch.schema.run import MAX_RESULTS, PostedRun, Result
from stridewatch_service.database.packing import pack
from stridewatch_service.errors import Invalid, TooLarge
from stridewatch_service.runs.cases import parse_result
from stridewatch_service.runs.content import PackedRun, pack_header
from stridewatch_service.runs.models import BLOCK_SIZE
from stridewatch_service.runs.records import valid_record
from stridewatch_service.web.bodies import MIB, parse_body, refuse_dense_json

MAX_PART = 4 * MIB  # of one result, and of all that is not a result

_MALFORMED = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
_FIELDS = [(name, list[msgspec.Raw] if name == "results" else msgspec.Raw, None) for name in PostedRun.model_fields]
_SPLIT = msgspec.json.Decoder(msgspec.defstruct("Run", _FIELDS, forbid_unknown_fields=True, omit_defaults=True))


def parse_run(body: bytes) -> PackedRun:
    refuse_dense_json(body)
    try:
        return _pack(_SPLIT.decode(body))
    except _MALFORMED as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
    _refuse_by_field(body)
    raise Invalid(f"the body is not a run: {reason}")


def _refuse_by_field(body: bytes) -> None:
    """Look for a better reason than a byte's offset."""
    if len(body) <= MIB:
        parse_body(PostedRun, body)
    elif b"NaN" in body or b"Infinity" in body:
        # Python writes these, though JSON has no such words. Spelled as a number, each is refused where it stands.
        with contextlib.suppress(*_MALFORMED):
            _pack(_SPLIT.decode(body.replace(b"NaN", b"1e999").replace(b"Infinity", b"1e999")))


def _pack(parts: msgspec.Struct) -> PackedRun:
    results: list[msgspec.Raw] = msgspec.structs.asdict(parts)["results"] or []
    if len(results) > MAX_RESULTS:
        raise Invalid(f"results: there are {len(results):,}, over the limit of {MAX_RESULTS:,}")
    _refuse_large(results)
    head = msgspec.json.encode(msgspec.structs.replace(parts, results=results[:1]))
    if len(head) - sum(map(len, results[:1])) > MAX_PART:
        raise TooLarge(f"the run, less its results, is over {MAX_PART // MIB} MiB")
    first = parse_body(PostedRun, head)
    _refuse_repeats(_checked(results))
    blocks = [_pack_block(results[start : start + BLOCK_SIZE]) for start in range(0, len(results), BLOCK_SIZE)]
    return PackedRun(first, pack_header(first), blocks, len(results))


def _refuse_large(results: Sequence[msgspec.Raw]) -> None:
    for position, raw in enumerate(results):
        if len(raw) > MAX_PART:
            raise TooLarge(f"results[{position}]: is over {MAX_PART // MIB} MiB")


def _checked(results: Sequence[msgspec.Raw]) -> Iterator[Result]:
    for position, raw in enumerate(results):
        try:
            yield valid_record(bytes(raw)) or parse_result(raw)
        except ValidationError as error:
            problem = error.errors(include_input=False, include_url=False, include_context=False)[0]
            field = field_path(("results", position, *problem["loc"]))
            raise Invalid(f"{field}: {problem['msg'].removeprefix('Value error, ')}") from None


def _refuse_repeats(results: Iterator[Result]) -> None:
    seen: dict[tuple[str, str], int] = {}
    for position, result in enumerate(results):
        first = seen.setdefault((result.case.id, result.canonical_unit), position)
        if first != position:
            raise Invalid(f"results[{position}].case: repeats results[{first}]; put all samples in one result")


def _pack_block(results: Sequence[msgspec.Raw]) -> bytes:
    return pack(msgspec.json.format(msgspec.json.encode(results), indent=-1))
