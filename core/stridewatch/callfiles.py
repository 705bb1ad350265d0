"""Calls files: read as a stranger's, and written a call to a line."""

import gzip
from collections.abc import Iterable
from pathlib import Path

from stridewatch.cases import CONTIGUOUS, OWN_STRIDES
from stridewatch.errors import InputError, about
from stridewatch.inputs import read_limited
from stridewatch.runfiles import parse_as, write_whole
from stridewatch.schema.calls import MAX_FILE_BYTES, Capture, CapturedCall
from stridewatch.schema.run import Result, Usage


def read_calls(path: Path) -> Capture:
    with about(path):
        data = read_limited(path)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"it is too large: the limit for a calls file is {MAX_FILE_BYTES >> 20} MiB")
        return parse_as(Capture, data, "a calls file as `stridewatch capture` writes")


def write_calls(capture: Capture, path: Path) -> None:
    head = capture.model_dump_json(exclude={"calls"}).removesuffix("}")
    calls = ",\n".join(call.model_dump_json(exclude_defaults=True) for call in capture.calls)
    data = f'{head},"calls":[\n{calls}\n]}}\n'.encode()
    write_whole(path, gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def own_layout(call: CapturedCall) -> str:
    """The `layout` parameter of the case that has the program's strides."""
    return CONTIGUOUS if all(tensor.contiguous or tensor.host for tensor in call.tensors) else OWN_STRIDES


def add_usage(results: Iterable[Result], capture: Capture) -> None:
    """Say of each result that has the program's own strides how much the program used that call."""
    calls, whole = {call.id: call for call in capture.calls}, capture.time_us
    for result in results:
        call = calls.get(result.case.params.get("call", ""))
        if call and result.case.params.get("layout") == own_layout(call):
            result.usage = Usage(counts=call.counts, share=min(call.time_us / whole, 1.0) if whole else 1 / len(calls))
