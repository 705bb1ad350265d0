"""From text to JSON. JSON5 covers what editors add: comments and trailing commas."""

import io
import json
import re
from typing import Any

from stridewatch.errors import InputError
from stridewatch.importers.decoding.delimited import MAX_ROWS
from stridewatch.importers.errors import CutShort
from stridewatch.importers.notes import Notes
from stridewatch.inputs import limited_object

# C++ tools print `-nan` and `inf` for a value, which JSON5 spells otherwise. Strings are stepped over.
_PRINTF = re.compile(r'("(?:[^"\\\n]++|\\.)*+")|(-?\bnan\b(?:\(ind\))?)|\binf\b')
_CONTENT = re.compile(r"[^\s;\x00]")
_TOOL_OUTPUT = re.compile(r'BENCHMARK_DATA|^ *"benchmarks": \[', re.MULTILINE)
_START = re.compile(
    r"""^[ \t]*+
    (?:(?:(?:var|let|const)[ ]+)?[\w.]*BENCHMARK_DATA\s*+=\s*+)?
    (?=\{\s*+(?:["}/]|\Z) | \[\s*+(?:[{\[/]|\]\s*+\Z|\Z))""",
    re.MULTILINE | re.VERBOSE,
)


def find_documents(text: str, notes: Notes) -> list[Any]:
    """The JSON documents of a text, which may follow other lines or `BENCHMARK_DATA =`. Nothing is evaluated."""
    start = _START.search(text) if "{" in text or "[" in text else None
    if start is None:
        return []
    before = text[: start.start()]
    others = [line for line in before.split("\n") if line.strip() and not line.lstrip().startswith("//")]
    try:
        documents = parse_documents(text[start.end() :], notes, first_line=before.count("\n") + 1)
    except InputError as error:
        # A bracket that opens a line of some other text proves nothing.
        if others and not isinstance(error, CutShort) and not _TOOL_OUTPUT.search(text, start.start()):
            return []
        raise
    notes.pass_over("lines before the JSON", len(others))
    return documents


def parse_documents(text: str, notes: Notes, first_line: int = 1) -> list[Any]:
    """One document or several in a row."""
    try:
        return _json(text, notes)
    except json.JSONDecodeError:
        text = _PRINTF.sub(lambda found: found[1] or ("NaN" if found[2] else "Infinity"), text)
        return _json5(text.rstrip("; \n\x00"), first_line)
    except ValueError:
        raise InputError("the JSON holds a number with thousands of digits") from None


def _json(text: str, notes: Notes) -> list[Any]:
    def to_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeats := len(pairs) - len(merged := limited_object(pairs)):
            notes.leave_out("values of a JSON key that its object repeats (the last one stands)", repeats)
        return merged

    decode = json.JSONDecoder(object_pairs_hook=to_dict, strict=False).raw_decode
    documents, position = [], 0
    while start := _CONTENT.search(text, position):
        document, position = decode(text, start.start())
        documents.append(document)
        if len(documents) > MAX_ROWS:
            raise InputError(f"the file has over {MAX_ROWS:,} JSON documents, which is the limit")
    return documents


def _json5(text: str, first_line: int) -> list[Any]:
    import pyjson5  # slow to load, and seldom needed

    stream, documents = io.StringIO(text), list[Any]()
    try:
        while True:
            documents.append(pyjson5.decode_io(stream, some=True))
    except pyjson5.Json5DecoderException as error:
        line = first_line + text.count("\n", 0, stream.tell() - 1)
        if stream.read(1) or not isinstance(error, pyjson5.Json5EOF):
            raise InputError(f"line {line} is not valid JSON") from None
        if error.result is not None:
            raise CutShort(f"the JSON that reaches line {line} is never closed") from None
    return documents
