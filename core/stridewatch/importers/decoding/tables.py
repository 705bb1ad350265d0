"""A table, and its columns as text, numbers, parameters or dates."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from stridewatch.errors import InputError, about
from stridewatch.importers.decoding.dates import evident_day_first, parse_moment
from stridewatch.importers.decoding.numbers import LARGEST, evident_marks, is_blank, is_number, parse_number
from stridewatch.importers.decoding.text import keyword
from stridewatch.importers.errors import NeedsFlag, quoted
from stridewatch.importers.notes import Notes
from stridewatch.importers.options import DecimalMark, Options

_WORDS = {"true": True, "false": False, "": None}


@dataclass(eq=False)
class Column:
    title: str
    cells: list[str]
    place: int = 0  # among a line's cells

    @cached_property
    def key(self) -> str:
        return keyword(self.title)

    @cached_property
    def filled(self) -> set[str]:
        return {cell for cell in set(self.cells) if not is_blank(cell)}

    @cached_property
    def numeric(self) -> bool:
        return all(map(is_number, self.filled))

    @cached_property
    def marks(self) -> set[DecimalMark]:
        return evident_marks(self.filled) if self.numeric else set()


@dataclass
class Table:
    """`places` says where each row stands in the file, as `line 7`. JSON has no separator."""

    columns: list[Column]
    places: list[str]
    separator: str | None
    options: Options
    notes: Notes

    def find(self, *keys: str) -> Column | None:
        """The column with the first of these names that the table has."""
        return next((column for key in keys for column in self.columns if column.key == key), None)

    def require(self, name: str) -> Column:
        exact = next((column for column in self.columns if column.title == name), None)
        if column := exact or self.find(keyword(name)):
            return column
        titles = ", ".join(column.title for column in self.columns[:30])
        raise InputError(f"the table has no column {quoted(name)}; it has {titles}")

    def texts(self, column: Column | None) -> list[str]:
        """A column's cells. One that is absent is empty."""
        return column.cells if column else [""] * len(self.places)

    def labels(self, column: Column | None) -> list[str]:
        """A column of names, in which those that differ only in letter case or a last period take one spelling."""
        cells, usual = self.texts(column), dict[str, str]()
        for cell, _ in Counter(cells).most_common():
            usual.setdefault(cell.lower().rstrip("."), cell)
        labels = [usual[cell.lower().rstrip(".")] for cell in cells]
        respelled = sum(label != cell for label, cell in zip(labels, cells, strict=True))
        self.notes.count("names given the usual spelling of their column", respelled)
        return labels

    def numbers(self, column: Column) -> list[float]:
        """A column of measurements, with NaN where a cell has no value."""
        mark = self._mark(column)
        known: dict[str, float] = {}
        for place, cell in zip(self.places, column.cells, strict=True):
            if cell in known:
                continue
            number = math.nan if is_blank(cell) else parse_number(cell, mark or "point")
            where = f"{place}, column {quoted(column.title)}: {quoted(cell)}"
            if number is None:
                raise InputError(f"{where} is not a number")
            if abs(number) > LARGEST:
                raise InputError(f"{where} is too large to be a measurement")
            if mark is None and not is_blank(cell) and number != parse_number(cell, "comma"):
                raise NeedsFlag(f"{where} may hold a decimal mark or a thousands mark: pass --decimal point or comma")
            known[cell] = float(number)
        return [known[cell] for cell in column.cells]

    def values(self, column: Column) -> list[Any]:
        """A column of parameters: numbers, booleans and text, with None where a cell is empty."""
        if all(map(str.isdecimal, column.cells)):
            return list(map(cell_value, column.cells))
        elsewhere = {mark for other in self.columns if other is not column for mark in other.marks}
        # `64,64` is more likely a shape than a fraction, unless the rest of the table has decimal commas.
        commas = elsewhere == {"comma"} or (self.separator == ";" and self._mark(column) == "comma")
        mark = self.options.decimal or ("comma" if commas and "point" not in column.marks else "point")
        known = {cell: cell_value(cell, mark) for cell in set(column.cells)}
        values = [known[cell] for cell in column.cells]
        texts = [value for value in values if isinstance(value, str)]
        if 0 < len(texts) < len(values) / 2 and any(type(value) in (int, float) for value in values):
            self.notes.say(f"the parameter {quoted(column.title)} is mostly numbers, but also {quoted(texts[0])}")
        return values

    def parameters(self, columns: list[Column]) -> list[dict[str, Any]]:
        """Each row's values in these columns, under folded names. An empty cell is no parameter."""
        named = list(zip(folded_names([column.title for column in columns]), map(self.values, columns), strict=True))
        rows = range(len(self.places))
        return [{name: values[row] for name, values in named if values[row] is not None} for row in rows]

    def moments(self, column: Column | None) -> list[datetime | None]:
        cells = self.texts(column)
        day_first = evident_day_first(cells) if self.options.day_first is None else self.options.day_first
        known: dict[str, datetime | None] = {}
        for place, cell in zip(self.places, cells, strict=True):
            if cell not in known:
                with about(place):
                    known[cell] = None if is_blank(cell) else parse_moment(cell, self.notes, day_first)
        return [known[cell] for cell in cells]

    def _mark(self, column: Column) -> DecimalMark | None:
        """The column's decimal mark, by its own evidence or else by the other columns'."""
        if self.options.decimal:
            return self.options.decimal
        marks = evident_marks(column.filled) or {mark for other in self.columns for mark in other.marks}
        if len(marks) == 1:
            return marks.pop()
        return None if marks or self.separator == ";" or any("," in cell for cell in column.filled) else "point"


def fold(title: str) -> str:
    """A column's title as a name that resaving cannot change: `Seq Len` is `seq_len`."""
    return title.lower().replace(" ", "_")


def folded_names(titles: list[str]) -> list[str]:
    """Titles folded, but for those that would become one, as `N` and `n` would."""
    if repeated := [title for title, count in Counter(titles).items() if count > 1]:
        raise InputError(f"two columns are named {quoted(repeated[0])}")
    folded = [fold(title) for title in titles]
    uses = Counter(folded)
    return [name if uses[name] == 1 else title for name, title in zip(folded, titles, strict=True)]


def cell_value(text: str, mark: DecimalMark = "point") -> Any:
    number = parse_number(text, mark)
    return _WORDS.get(text.lower(), text) if number is None else number
