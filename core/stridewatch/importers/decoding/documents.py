"""From text to JSON, with the liberties that benchmark tools and editors take."""

import json
import re
from typing import Any

from stridewatch.errors import InputError
from stridewatch.importers.errors import CutShort
from stridewatch.importers.notes import Notes

_STRING = r'"(?:[^"\\]++|\\.)*+(?P<closed>")?'
_COMMENT = r"//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"
_STRUCTURE = re.compile(rf"{_STRING}|{_COMMENT}|[][{{}}]", re.DOTALL)
_LIBERTY = re.compile(
    rf"{_STRING}|(?P<drop>{_COMMENT}|,(?=(?:\s++|{_COMMENT})*+[]}}])|[\xa0\x00])|(?P<nan>-?\b(?i:nan)\b(?:\(ind\))?)|(?P<inf>\b(?i:inf)\b)",
    re.DOTALL,
)
_ESCAPE = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
_BETWEEN = re.compile(r"[\s;]*+")
_TOOL_OUTPUT = re.compile(r'BENCHMARK_DATA|^ *"benchmarks": \[', re.MULTILINE)
_START = re.compile(
    r"""^[ \t]*+
    (?:(?:(?:var|let|const)[ ]+)?[\w.]*BENCHMARK_DATA\s*+=\s*+)?
    (?=\{\s*+(?:["}/]|\Z) | \[\s*+(?:[{\[/]|\]\s*+\Z|\Z))""",
    re.MULTILINE | re.VERBOSE,
)


def find_documents(text: str, notes: Notes) -> list[Any]:
    """The JSON documents of a text, which may follow other lines or `BENCHMARK_DATA =`. Nothing is evaluated."""
    start = _START.search(text)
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
    """One document or several in a row. Comments, trailing commas, and bare `nan` and `inf` are taken."""
    try:
        try:
            return _parse(text, notes)
        except json.JSONDecodeError:
            return _parse(_LIBERTY.sub(_repair, text), notes)
    except json.JSONDecodeError as error:
        if _left_open(text) and "\n" not in error.doc[error.pos :].strip():
            last = first_line + text.rstrip().count("\n")
            raise CutShort(f"the JSON that reaches line {last} is never closed") from None
        raise InputError(f"line {first_line + error.lineno - 1} is not valid JSON: {error.msg.lower()}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError:
        raise InputError("the JSON holds a number with thousands of digits") from None


def _parse(text: str, notes: Notes) -> list[Any]:
    repeats = 0

    def to_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeats
        merged = dict(pairs)
        repeats += len(pairs) - len(merged)
        return merged

    decode = json.JSONDecoder(object_pairs_hook=to_dict, strict=False).raw_decode
    documents, position = [], 0
    while (gap := _BETWEEN.match(text, position)) and gap.end() < len(text):
        document, position = decode(text, gap.end())
        documents.append(document)
    notes.leave_out("values of a JSON key that its object repeats (the last one stands)", repeats)
    return documents


def _repair(found: re.Match[str]) -> str:
    if found["drop"]:
        return "\n" * found[0].count("\n")
    if found["nan"] or found["inf"]:
        return "NaN" if found["nan"] else "Infinity"
    # Older tools write Windows paths with their backslashes bare.
    return _ESCAPE.sub(lambda escape: escape[0] if escape[1] else "\\\\", found[0])


def _left_open(text: str) -> bool:
    depth = 0
    for token in _STRUCTURE.finditer(text):
        if token[0][0] == '"' and not token["closed"]:
            return True
        depth += (token[0] in "[{") - (token[0] in "]}")
    return depth > 0
