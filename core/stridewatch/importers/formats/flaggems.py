"""FlagGems' benchmarks: `--record log`, `--record json`, and the tables that they print. Times are milliseconds."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from stridewatch.errors import InputError
from stridewatch.importers.decoding.documents import parse_documents
from stridewatch.importers.decoding.numbers import Figure, parse_number
from stridewatch.importers.drafts import Draft, Measurement
from stridewatch.importers.errors import CutShort, quoted
from stridewatch.importers.names import from_repr
from stridewatch.importers.source import Record, Source, first_item

_IMPL = "flag_gems"
_LOGGED = re.compile(r"^[^{\n]{0,200}?\bINFO\b[^{\n]{0,200}(\{.*)", re.MULTILINE)
# A CI job's log starts each line with its time.
_STAMP = r"(?:\d{4}-\d\d-\d\dT[\d:.]+Z )?"
_HEADING = re.compile(
    rf"^{_STAMP}Operator:? (\S.{{0,200}}?) ++(?:Performance Test )?\(dtype=([^,)\s]+), ?mode=(\w+)[^)\n]*\)",
    re.MULTILINE,
)
_PRINTED_ROW = re.compile(r"(SUCCESS|FAILED) +(\S+) +(\S+) [^\[({]*+(.*)")
# A case that failed before its inputs were made has no shapes.
_FAILED_EARLY = re.compile(r"FAILED(?: +N/A){4,} *")
# What Python prints but cannot read back: dtypes, and an infinite or NaN scalar.
_BARE_WORD = re.compile(r"""(?<!['"])\btorch\.\w+|(?<=[ \[(])(?:-?inf|nan)(?=[,\])}])""")
_OLD_MODES = {"cuda": "kernel", "cpu": "operator"}


class _Row(Record):
    shape_detail: Any = None
    shape: Any = None
    legacy_shape: Any = None
    latency: Figure = math.nan
    latency_base: Figure = math.nan
    gbps: Figure = math.nan
    gbps_base: Figure = math.nan
    tflops: Figure = math.nan
    error_msg: str | None = None


class _Record(Record):
    op_name: str
    dtype: str | None = None
    mode: str | None = None
    result: list[_Row]
    failure: str | None = None


def recognises(source: Source) -> bool:
    if _is_log(source):
        return '"op_name"' in source.text or "Benchmark record logger" in source.text
    if "Operator" in source.text and _HEADING.search(source.text):
        return True
    if '"latency_base"' in source.text and any(_wrapped(source.objects)):
        return True
    return {"result", "test_case", "details"} <= first_item(source.first).keys()


def _is_log(source: Source) -> bool:
    text = source.text
    starts_as_json = re.match(r"\s*(\{|\[\s*\{)", text)
    if starts_as_json or "INFO" not in text:
        return False
    # Other libraries log between the printed tables.
    return not _HEADING.search(text) or any('"op_name"' in logged for logged in _LOGGED.findall(text))


def read(source: Source) -> Iterator[Draft]:
    records = (
        _logged(source) if _is_log(source) else _printed(source) if _HEADING.search(source.text) else _saved(source)
    )
    by_mode: dict[str, list[Measurement]] = {}
    for record in map(_Record.model_validate, records):
        mode = (record.mode or "kernel").lower()[:40]
        measurements = by_mode.setdefault(_OLD_MODES.get(mode, mode), [])
        if record.failure:
            measurements.append(Measurement(record.op_name, [], "ms", _IMPL, status="crashed", message=record.failure))
        elif not record.result:
            source.notes.leave_out("records with no rows")
        measurements += [measurement for row in record.result for measurement in _measure(record, row, source)]
    for mode in sorted(by_mode or ["kernel"]):
        yield Draft("flaggems", f"flaggems-{mode}", by_mode.get(mode, []), covers="ops")


def _logged(source: Source) -> Iterator[dict[str, Any]]:
    lines = source.text.rstrip().split("\n")
    for number, line in enumerate(lines, 1):
        found = _LOGGED.match(line)
        if number == len(lines) and "[INFO]".startswith(line.strip()):
            raise CutShort(f"line {number} stops before its record")
        try:
            records = list(_wrapped(parse_documents(found[1], source.notes, number))) if found else []
        except InputError:
            if '"op_name"' in line or number == len(lines):
                raise
            records = []
        source.notes.pass_over("log lines that are no record", bool(line.strip()) and not records)
        yield from records


def _saved(source: Source) -> Iterator[dict[str, Any]]:
    records = list(_wrapped(source.objects))
    records += [record for document in source.objects for record in _named_by_test(document)]
    mode = records[0].get("mode") if records else None
    yield from records
    for op, test in (pair for document in source.objects for pair in document.items()):
        outcome = test.get("result") if isinstance(test, dict) else None
        if outcome == "failed":
            yield {"op_name": op, "mode": mode, "result": [], "failure": str(test.get("reason") or "the test failed")}
        elif test == {}:
            source.notes.leave_out("tests that ended in their setup, with no result")
        elif isinstance(outcome, str) and not any(_wrapped(test)) and not any(_named_by_test({op: test})):
            source.notes.leave_out(f"tests with no timings, whose result is {quoted(outcome)}")


def _named_by_test(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The records that leave the operator's name to their test's key."""
    for op, test in document.items():
        details = test.get("details") if isinstance(test, dict) else None
        for record in details if isinstance(details, list) else []:
            if isinstance(record, dict) and "op_name" not in record and isinstance(record.get("result"), list):
                yield record | {"op_name": op}


def _wrapped(value: Any) -> Iterator[dict[str, Any]]:
    """The records inside whatever wraps them."""
    if isinstance(value, dict) and "op_name" in value and isinstance(value.get("result"), list):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _wrapped(item)


def _printed(source: Source) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    lines = [re.sub(f"^{_STAMP}", "", line) for line in source.text.rstrip().split("\n")]
    for number, line in enumerate(lines, 1):
        row = _PRINTED_ROW.match(line)
        if heading := _HEADING.match(line):
            records.append({"op_name": heading[1], "dtype": heading[2], "mode": heading[3], "result": []})
        elif line.startswith("Operator") and "Performance Test" in line:
            # Its rows would otherwise be filed under the operator above it.
            if number == len(lines):
                raise CutShort(f"line {number} stops before its heading ends")
            raise InputError(f"line {number} is not a whole heading of FlagGems' table")
        elif records and line.startswith(("SUCCESS ", "FAILED  ")):
            if not (row and (row[4] or _FAILED_EARLY.fullmatch(line))) or _is_open(row[4]):
                if number == len(lines):
                    raise CutShort(f"line {number} stops before its shapes end")
                raise InputError(f"line {number} is not a whole row of FlagGems' table")
            failure = "FlagGems printed FAILED" if row[1] == "FAILED" else None
            shapes = _shapes(row[4]) if row[4] else None
            cells = {"latency_base": row[2], "latency": row[3], "shape_detail": shapes, "error_msg": failure}
            records[-1]["result"].append(cells)
        elif line.strip():
            source.notes.pass_over("lines that are no row of a table")
    return records


def _is_open(text: str) -> bool:
    text = re.sub(r"'[^']*'", "", text)
    return sum(map(text.count, "[({")) > sum(map(text.count, "])}"))


def _shapes(text: str) -> Any:
    text = re.sub(r"torch\.Size\((\[[^]]*\])\)", r"\1", text.strip())
    return from_repr(_BARE_WORD.sub(r"'\g<0>'", text))


def _sizes(value: Any) -> Any:
    """Shapes whose sizes were stored as text are the same shapes."""
    if isinstance(value, list | tuple):
        return [_sizes(item) for item in value]
    number = parse_number(value) if isinstance(value, str) else None
    return value if number is None else number


def _measure(record: _Record, row: _Row, source: Source) -> Iterator[Measurement]:
    shapes = next((shapes for shapes in (row.shape_detail, row.shape, row.legacy_shape) if shapes is not None), None)
    params = {
        name: value for name, value in {"dtype": record.dtype, "shapes": _sizes(shapes)}.items() if value is not None
    }
    gems = Measurement(record.op_name, [row.latency], "ms", _IMPL, params)
    yield replace(gems, status="crashed", message=row.error_msg) if row.error_msg and math.isnan(row.latency) else gems
    yield replace(gems, impl="torch", samples=[row.latency_base])
    # A rate of zero was not computed.
    for impl, metric, unit, value in (
        (_IMPL, "gbps", "GB/s", row.gbps),
        ("torch", "gbps", "GB/s", row.gbps_base),
        (_IMPL, "tflops", "TFLOPS", row.tflops),
    ):
        if value > 0 and source.wants(metric):
            yield replace(gems, impl=impl, metric=metric, unit=unit, samples=[value])
