"""Cells that hold a number and its unit: `1.5 ms`, `90%`."""

import re

from stridewatch.importers.decoding.numbers import is_number
from stridewatch.units import known_unit

_QUANTITY = re.compile(r"([-+\d.,eE]{0,40}\d) ?(\D{1,40})")


def split_quantity(cell: str) -> tuple[str, str | None]:
    """The cell's number, still as text, and its unit. Any other cell comes back whole."""
    found = None if is_number(cell) else _QUANTITY.fullmatch(cell)
    return (found[1], found[2]) if found and is_number(found[1]) and known_unit(found[2]) else (cell, None)
