"""Laying one operator's results out as problems (shape, dtype) against arrangements (layout, permutation)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from stridewatch.analysis.judge import PEERS
from stridewatch.cases import CONTIGUOUS, describe_params, is_arrangement
from stridewatch_dashboards.views.sheet import Entry, Sheet

OTHERS = "Single-case operators"
_LEAST_FILLED = 0.5
_MOST_COLUMNS = 24


@dataclass(frozen=True)
class Grid:
    """`cells` holds positions by impl, row and column. With no arrangement to vary, the one column is ``."""

    topic: str
    impls: list[str]
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[str, str, str], int]

    @property
    def flat(self) -> bool:
        return len(self.columns) == 1

    def row_of(self, position: int | None) -> str | None:
        return next((row for (_, row, _), at in self.cells.items() if at == position), None)

    def rows_around(self, row: str, most: int) -> list[str]:
        start = max(0, min(self.rows.index(row) - most // 2, len(self.rows) - most))
        return self.rows[start : start + most]

    def columns_of(self, row: str) -> list[str]:
        """Those in which it has a cell."""
        return [column for column in self.columns if any((impl, row, column) in self.cells for impl in self.impls)]

    def row_to_chart(self, position: int | None) -> str:
        """A position's row, unless that has no other layouts to show; else the fullest."""
        sizes = Counter(row for _, row, _ in self.cells)
        own = self.row_of(position)
        if own is not None and (self.flat or len(self.columns_of(own)) > 1):
            return own
        return self.rows[0] if self.flat else max(reversed(self.rows), key=sizes.__getitem__)

    def impls_as_rows(self, row: str) -> "Grid":
        """One problem, with a row for each impl."""
        cells = {("", impl, column): at for (impl, own, column), at in self.cells.items() if own == row}
        return Grid(row, [""], self.impls, self.columns_of(row), cells)


def topics(sheet: Sheet, positions: Iterable[int]) -> dict[str, list[int]]:
    """Positions by operator. Operators with one set of parameters each, as imported ones often are, go together."""
    by_op = defaultdict(list)
    for position in positions:
        by_op[sheet.entries[position].op].append(position)
    single = [op for op, members in by_op.items() if len({sheet.entries[at].params.key for at in members}) == 1]
    if len(single) > 1:
        by_op[OTHERS] = [position for op in single for position in by_op.pop(op)]
    return dict(by_op)


def choose_topic(by_topic: dict[str, list[int]], wanted: str, position: int | None) -> str:
    """The one asked for, else the one that holds a position, else the first."""
    if wanted in by_topic:
        return wanted
    return next((topic for topic, members in by_topic.items() if position in members), next(iter(by_topic)))


def lay_out(sheet: Sheet, topic: str, positions: Sequence[int]) -> Grid:
    entries = [sheet.entries[position] for position in positions]
    distinct = {entry.params.key: entry.params.values for entry in entries}
    places = _places(distinct) if topic != OTHERS else _split(distinct, set())
    several_units = len({entry.unit for entry in entries}) > 1
    cells: dict[tuple[str, str, str], int] = {}
    for position, entry in zip(positions, entries, strict=True):
        problem, column = places[entry.params.key]
        row = _row(entry, problem, topic, several_units)
        if (entry.impl, row, column) in cells:  # parameters that differ, yet read the same
            row = f"{row} {entry.params.key}"
        cells[entry.impl, row, column] = position
    impls, rows, columns = (list(dict.fromkeys(key[axis] for key in cells)) for axis in range(3))
    impls.sort(key=lambda impl: (impl == sheet.heading.reference, impl in PEERS))
    columns.sort(key=lambda column: (CONTIGUOUS not in column, column.startswith("all ")))
    return Grid(topic, impls, sorted(rows, key=_natural), columns, cells)


def _row(entry: Entry, problem: str, topic: str, with_unit: bool) -> str:
    parts = [entry.op if topic == OTHERS else "", problem, entry.unit if with_unit else ""]
    return ", ".join(filter(None, parts)) or entry.op


def _places(distinct: dict[str, dict[str, Any]]) -> dict[str, tuple[str, str]]:
    """Columns are layouts. Where there is one layout they are dims or permutations, if those fill the grid."""
    names = Counter(name for params in distinct.values() for name in params if is_arrangement(name))
    layouts = {name for name in names if "layout" in name or name == "strides"}
    by_layout = _split(distinct, layouts)
    if len({column for _, column in by_layout.values()}) > 1:
        return by_layout
    by_order = _split(distinct, set(names) - layouts, unsaid=layouts)
    rows, columns = (len(set(axis)) for axis in zip(*by_order.values(), strict=True))
    filled = len(distinct) >= _LEAST_FILLED * rows * columns
    return by_order if filled and 1 < columns <= _MOST_COLUMNS else _split(distinct, set(), unsaid=layouts)


def _split(
    distinct: dict[str, dict[str, Any]], across: set[str], unsaid: Iterable[str] = ()
) -> dict[str, tuple[str, str]]:
    """Each set of parameters as its row and its column. Those `unsaid` are left out where they are contiguous."""
    words: dict[str, str] = {}

    def describe(params: dict[str, Any]) -> str:
        if (key := repr(params)) not in words:
            words[key] = describe_params(params)
        return words[key]

    places = {}
    for key, params in distinct.items():
        said = {name: value for name, value in params.items() if name not in unsaid or value != CONTIGUOUS}
        down = {name: value for name, value in said.items() if name not in across}
        places[key] = describe(down), describe({name: value for name, value in said.items() if name in across})
    return places


def _natural(text: str) -> list[tuple[int, str]]:
    """Sorts 512x512 before 4096x4096."""
    return [(len(part), part) if part.isdecimal() else (0, part) for part in re.split(r"([0-9]+)", text)]
