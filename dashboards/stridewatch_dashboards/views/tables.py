"""Tables that sort, page and export to CSV, as the address says."""

import csv
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from stridewatch.errors import InputError
from stridewatch_dashboards.views.address import Address

RowT = TypeVar("RowT")
StoredT = TypeVar("StoredT", covariant=True)
Value = str | float | datetime | None

PAGE_SIZE = 50
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Column(Generic[RowT]):
    """`value` is what is sorted and exported. A column with no `label` is only exported."""

    name: str
    label: str
    value: Callable[[RowT], Value]
    numeric: bool = False


@dataclass(frozen=True)
class Pager:
    """Which page of `total` things the address asks for. Past the end it is the last."""

    here: Address
    total: int
    size: int = PAGE_SIZE
    parameter: str = "page"

    @cached_property
    def number(self) -> int:
        return max(1, min(self.here.number(self.parameter), math.ceil(self.total / self.size)))

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def stop(self) -> int:
        return min(self.start + self.size, self.total)

    def url(self, number: int) -> str:
        return self.here.but(**{self.parameter: number if number > 1 else None})


class StoredRows(Protocol[StoredT]):
    """Rows that are sorted and sliced where they are kept, by a column's name."""

    def __len__(self) -> int: ...
    def fetch(self, start: int, stop: int, order: str | None, descending: bool) -> Sequence[StoredT]: ...


class Table(Generic[RowT]):
    """`sort` is the default order: a column's name, after a minus for descending, or empty for the rows' own.

    A page's second table takes a `prefix` for its parameters.
    """

    def __init__(
        self,
        name: str,
        columns: Sequence[Column[RowT]],
        rows: Sequence[RowT] | StoredRows[RowT],
        here: Address,
        *,
        sort: str = "",
        size: int = PAGE_SIZE,
        prefix: str = "",
    ) -> None:
        self.name, self.columns, self.here, self._rows, self._prefix = name, columns, here, rows, prefix
        self._size = size
        wanted = here.get(f"{prefix}sort", sort)
        self.descending = wanted.startswith("-")
        self.sorted_by = next((column for column in columns if column.name == wanted.removeprefix("-")), None)
        if wanted and self.sorted_by is None:
            raise InputError(f"{prefix}sort: must be one of {', '.join(column.name for column in columns)}")

    def fetch(self, start: int, stop: int) -> Sequence[RowT]:
        """Rows with no value come last in either direction."""
        if not isinstance(self._rows, Sequence):
            return self._rows.fetch(start, stop, self.sorted_by.name if self.sorted_by else None, self.descending)
        if self.sorted_by is None:
            return self._rows[start:stop]
        keyed: list[tuple[Any, RowT]] = [(self.sorted_by.value(row), row) for row in self._rows]
        ordered = sorted(
            (pair for pair in keyed if not _blank(pair[0])), key=lambda pair: pair[0], reverse=self.descending
        )
        return [row for _, row in (ordered + [pair for pair in keyed if _blank(pair[0])])[start:stop]]

    @cached_property
    def pager(self) -> Pager:
        return Pager(self.here, len(self._rows), self._size, f"{self._prefix}page")

    @cached_property
    def shown(self) -> Sequence[RowT]:
        return self.fetch(self.pager.start, self.pager.stop)

    def sort_url(self, column: Column[RowT]) -> str:
        descending = not self.descending if column is self.sorted_by else column.numeric
        return self.here.but(**{f"{self._prefix}sort": "-" * descending + column.name, f"{self._prefix}page": None})

    @property
    def csv_url(self) -> str:
        return self.here.but(**{"csv": self.name, f"{self._prefix}page": None})

    def as_csv(self) -> str:
        """Every row, not only this page's."""
        text = io.StringIO()
        # All text is quoted, since some spreadsheets also split on semicolons and tabs.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(column.name for column in self.columns)
        rows = self.fetch(0, self.pager.total)
        writer.writerows([_cell(column.value(row)) for column in self.columns] for row in rows)
        return text.getvalue()


def _blank(value: Value) -> bool:
    return value is None or value != value


def _cell(value: Value) -> str | float:
    if isinstance(value, str):
        # A spreadsheet would run it. The apostrophe keeps it text.
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r")) else value
    if isinstance(value, datetime):
        return value.isoformat()
    return "" if value is None or _blank(value) else value
