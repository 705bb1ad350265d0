"""Finding the table in CSV text, or in a list of JSON objects."""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

from stridewatch.errors import InputError
from stridewatch.importers.decoding.numbers import is_blank, is_number
from stridewatch.importers.decoding.tables import Column, Table
from stridewatch.importers.decoding.text import keyword, tidy
from stridewatch.importers.errors import CutShort, quoted
from stridewatch.importers.notes import Notes
from stridewatch.importers.options import Options
from stridewatch.inputs import MAX_VALUES
from stridewatch.units import known_unit

_SEPARATORS = "\t;|,"
_HEAD_ROWS = 100
_MAX_COLUMNS = 10_000
MAX_ROWS = 200_000
_SUMMARIES = {"total", "totals", "grand_total", "sum", "average", "mean", "geomean"}


@dataclass(slots=True)
class _Row:
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass
class Layout:
    """Where a text's table is. Finding it never fails, so that any text can be asked for its column names."""

    separator: str
    line: int
    titles: list[str]
    regular: bool
    has_numbers: bool


def find_layout(text: str) -> Layout | None:
    head = text[:200_000]
    declared = re.match(r'\s*"?sep=(.)"?\n', head, re.IGNORECASE)
    best, most = None, 0
    for separator in declared[1] if declared and declared[1] in _SEPARATORS else _SEPARATORS:
        try:
            rows = [row for row in islice(_rows(head, separator), _HEAD_ROWS) if row.filled]
        except csv.Error:
            continue
        header = _header(rows)
        if header and (score := len(header.filled) * sum(len(row.cells) == len(header.cells) for row in rows)) > most:
            best, most = _layout(separator, header, [row for row in rows if row.line > header.line]), score
    return best


def _layout(separator: str, header: _Row, below: list[_Row]) -> Layout:
    # Rows of another width are a fault of the table where there are few, and a sign of prose where there are many.
    fitting = [row for row in below if len(row.filled) > 1 and len(row.cells) >= len(header.filled) - 1]
    numeric = sum(any(map(is_number, row.cells[1:])) for row in fitting)
    regular = len(fitting) >= 0.8 * (len(below) - 2)
    return Layout(separator, header.line, header.cells, regular, numeric >= max(len(fitting) / 2, 1))


def read_delimited(text: str, layout: Layout, options: Options, notes: Notes) -> Table:
    rows = _all_rows(text, layout.separator)
    notes.pass_over("lines above the header", sum(row.line < layout.line for row in rows))
    body = [row for row in rows if row.line > layout.line]
    return _table(text, layout, _with_units(layout.titles, body), body, options, notes)


def read_amid_output(text: str, header: re.Pattern[str], options: Options, notes: Notes) -> Iterator[Table]:
    """The tables in a program's output. `header` matches a table's first line, and captures the separator."""
    check_size(1, text.count("\n") - 1)
    starts = [next(same) for _, same in groupby(header.finditer(text), lambda found: found[0])]
    above = text.count("\n", 0, starts[0].start())
    notes.pass_over("lines that are no part of the table", above)
    for found, end in zip(starts, [*(found.start() for found in starts[1:]), len(text)], strict=True):
        part = text[found.start() : end]
        top, *rows = _all_rows(part, found[1], above)
        # A short line that begins as a row does is one that was cut.
        openings = {row.cells[0] for row in rows if 2 * len(row.cells) > len(top.cells) and row.cells[0][:2] != "=="}
        body = [row for row in rows if row.cells[0] in openings or row.cells[0].isdecimal()]
        notes.pass_over("lines that are no part of the table", len(rows) - len(body))
        yield _table(part, Layout(found[1], top.line, top.cells, True, True), top.cells, body, options, notes)
        above += part.count("\n")


def _all_rows(text: str, separator: str, above: int = 0) -> list[_Row]:
    check_size(1, text.count("\n") - 1)
    if text.count(separator) > MAX_VALUES:
        raise InputError(f"the table has over {MAX_VALUES:,} cells, which is the limit")
    try:
        return [row for row in _rows(text, separator, above) if any(row.cells)]
    except csv.Error as error:
        raise InputError(f"the table cannot be read: {error}") from None


def _table(text: str, layout: Layout, titles: list[str], body: list[_Row], options: Options, notes: Notes) -> Table:
    body = _data_rows(body, layout.titles, notes)
    if not body:
        raise InputError("the table has a header and no rows")
    check_size(len(titles), len(body))
    _check_end(text, body, titles)
    if text.rpartition("\n")[2].strip():
        notes.warn("the last line has no line end; if the file was cut short, its last cell may be too")
    for row in body:
        if any(row.cells[len(titles) :]):
            raise InputError(
                f"line {row.line} has {len(row.cells)} cells and the header {len(titles)}; "
                f"a cell that holds {layout.separator!r} needs quotes"
            )
        row.cells += [""] * (len(titles) - len(row.cells))
    columns = [Column(title, [row.cells[index] for row in body], index) for index, title in enumerate(titles)]
    notes.leave_out("columns with no name", sum(not column.title and any(column.cells) for column in columns))
    named = [column for column in columns if column.title]
    return Table(named, [f"line {row.line}" for row in body], layout.separator, options, notes)


def read_records(records: list[dict[str, Any]], options: Options, notes: Notes) -> Table:
    titles = sorted({title for record in records for title in record})
    check_size(len(titles), len(records))
    columns = [Column(tidy(title), [_spell(record.get(title)) for record in records]) for title in titles]
    return Table(columns, [f"record {number}" for number in range(1, len(records) + 1)], None, options, notes)


def _spell(value: Any) -> str:
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    return "" if value is None else tidy(value) if isinstance(value, str) else json.dumps(value)


def lines_of(text: str) -> Iterator[str]:
    """With their ends. A StringIO would copy the text, at four bytes a character."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def scan_columns(text: str, layout: Layout, columns: Sequence[Column]) -> Iterator[tuple[str, ...]]:
    """Each full row's cells in some columns of a table that was read from the text's start, until one is malformed."""
    body = csv.reader(islice(lines_of(text), layout.line, None), delimiter=layout.separator, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in body:
            if len(cells) >= len(layout.titles):
                yield tuple([cells[column.place].strip() for column in columns])


def _rows(text: str, separator: str, above: int = 0) -> Iterator[_Row]:
    reader = csv.reader(lines_of(text), delimiter=separator, skipinitialspace=True)
    tidied = lru_cache(2**12)(tidy)  # most cells repeat the one above, and then share its memory
    for cells in reader:
        yield _Row(above + reader.line_num, list(map(tidied, cells)))


def _header(rows: list[_Row]) -> _Row | None:
    """The first row of names that is as wide as the data. Titles and export details are narrower."""
    widths = Counter(len(row.filled) for row in rows if len(row.filled) > 1)
    if not widths:
        return None
    width = max(widths, key=lambda count: (widths[count] * count, count))
    wide = [row for row in rows if len(row.filled) + (not row.cells[0]) >= width and len(row.filled) > 1]
    if is_number(wide[0].filled[0]):
        return None
    header = wide[0]
    for row in wide[1:]:
        if any(is_number(cell) or is_blank(cell) for cell in row.filled) or _is_units(row):
            break
        if len(set(row.filled)) > len(set(header.filled)) or any(map(is_number, header.filled)):
            header = row
    return header


def _is_units(row: _Row) -> bool:
    return all(known_unit(cell.strip("()[]")) or not cell.strip("-") for cell in row.filled)


def _with_units(titles: list[str], body: list[_Row]) -> list[str]:
    """Move a row of units from the top of the body into the titles."""
    if not (body and _is_units(body[0])):
        return titles
    units = [cell.strip("()[]") for cell in body.pop(0).cells] + [""] * len(titles)
    return [
        title if is_blank(unit) or re.search(rf"[_ (\[]{re.escape(unit)}[)\]]?$", title) else f"{title} ({unit})"
        for title, unit in zip(titles, units, strict=False)
    ]


def _is_decoration(row: _Row) -> bool:
    """A comment, or a rule as under a Markdown header."""
    first = next(filter(None, row.cells))
    if first.startswith("# "):
        return len(row.filled) == 1
    return "---" in first and all(re.fullmatch(r":?-{3,}:?", cell) for cell in row.filled)


def _data_rows(body: list[_Row], titles: list[str], notes: Notes) -> list[_Row]:
    rows = [row for row in body if row.cells != titles and not _is_decoration(row)]
    notes.pass_over("comments, rules and repeats of the header", len(body) - len(rows))
    if len(rows) > 1:
        label, *rest = rows[-1].filled
        unique = not any(label in row.cells for row in rows[:-1])
        if keyword(label) in _SUMMARIES and unique and all(is_number(cell) or is_blank(cell) for cell in rest):
            notes.leave_out(f"summary rows ({quoted(label)})")
            rows.pop()
    return rows


def check_size(columns: int, rows: int) -> None:
    sizes = {"rows": (rows, MAX_ROWS), "columns": (columns, _MAX_COLUMNS), "cells": (columns * rows, MAX_VALUES)}
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"the table has {size:,} {what}, and the limit is {limit:,}")


def _check_end(text: str, body: list[_Row], titles: list[str]) -> None:
    *others, last = body
    width, cells = len(titles), len(last.cells)
    # Google Benchmark ends a failed row at its message, before the counters.
    failed = cells <= width and keyword(titles[cells - 1]) == "error_message" and last.cells[-1]
    if cells < min((len(row.cells) for row in others), default=width) and cells < width and not failed:
        raise CutShort(f"line {last.line} has {cells} of {width} cells")
    last_line = text.rpartition("\n")[2]
    if not last_line.strip():
        return
    if last_line.count('"') % 2 and text.count('"') % 2:
        raise CutShort(f"line {last.line} ends inside quotes")
    ends = [row.cells[-1] for row in others]
    if ends and all(ends) and not last.cells[-1] and any(last.cells[-2:]):
        raise CutShort(f"line {last.line} ends before its last cell")
    # A writer with a fixed precision never prints a shorter number.
    decimals = {len(end.partition(".")[2]) if is_number(end) else 0 for end in ends}
    precision = decimals.pop() if len(decimals) == 1 and len(ends) > 1 else 0
    if precision >= 6 and is_number(last.cells[-1]) and len(last.cells[-1].partition(".")[2]) < precision:
        raise CutShort(f"line {last.line} ends in the middle of a number")
