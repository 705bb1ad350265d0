"""Numbers, as tools print them and as people and spreadsheets retype them."""

import math
import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import BeforeValidator

from stridewatch.importers.decoding.text import tidy
from stridewatch.importers.errors import quoted
from stridewatch.importers.options import DecimalMark
from stridewatch.units import known_unit

LARGEST = 1e30

_NO_VALUE = re.compile(r"|-+|[+-]?(nan|inf|infinity)|n/?a|<na>|null|none|oom|#[a-z/0]+[!?]?", re.IGNORECASE)
_GRAMMAR = r"[+-]?(?=[{0}]?\d)(?:[1-9]\d?\d?([{1} '])\d\d\d(?:\1\d\d\d)*|\d*)(?:[{0}]\d*)?(?:[eE][+-]?\d+)?"
_GRAMMARS: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(_GRAMMAR.format(".", ","), re.ASCII),
    "comma": re.compile(_GRAMMAR.format(",", "."), re.ASCII),
}
_QUANTITY = re.compile(r"([-+\d.,eE]{0,40}\d) ?(\D{1,40})")
_TO_PYTHON = {"point": str.maketrans("", "", ", '"), "comma": str.maketrans(",", ".", ". '")}


def is_blank(text: str) -> bool:
    """Whether a cell says that it has no value: empty, `n/a`, `NaN`, `inf`, `#DIV/0!`."""
    return bool(_NO_VALUE.fullmatch(text))


def parse_number(text: str, mark: DecimalMark = "point") -> int | float | None:
    """The number that a text spells with this decimal mark, if it spells one. A whole number is an int."""
    if len(text) < 19 and text.isascii() and text.isdecimal():
        return int(text)
    if len(text) > 400 or not _GRAMMARS[mark].fullmatch(text):
        return None
    plain = text.translate(_TO_PYTHON[mark])
    return int(plain) if plain.lstrip("+-").isdigit() else whole_if_possible(float(plain))


def whole_if_possible(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def is_number(text: str) -> bool:
    return len(text) <= 400 and bool(_GRAMMARS["point"].fullmatch(text) or _GRAMMARS["comma"].fullmatch(text))


def split_quantity(cell: str) -> tuple[str, str | None]:
    """The cell's number, still as text, and its unit. Any other cell comes back whole."""
    found = None if is_number(cell) else _QUANTITY.fullmatch(cell)
    return (found[1], found[2]) if found and is_number(found[1]) and known_unit(found[2]) else (cell, None)


def evident_marks(texts: Iterable[str]) -> set[DecimalMark]:
    """The decimal marks that these texts prove: `0,5` proves a comma, and `1,234` nothing."""
    point, comma = _GRAMMARS["point"].fullmatch, _GRAMMARS["comma"].fullmatch
    marked = [text for text in texts if not text.isdecimal()]
    proofs: dict[DecimalMark, bool] = {
        "point": any(point(text) and not comma(text) for text in marked),
        "comma": any(comma(text) and not point(text) for text in marked),
    }
    return {mark for mark, proved in proofs.items() if proved}


def to_float(value: object) -> float:
    """A JSON value as a number, be it stored as text. NaN stands for no value. Raises ValueError for all else."""
    number = value
    if isinstance(value, str):
        text = tidy(value)
        number = math.nan if is_blank(text) else None if "," in text and "." not in text else parse_number(text)
    if value is None or (isinstance(number, float) and not math.isfinite(number)):
        return math.nan
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise ValueError(f"{quoted(value)} is not a number")
    if abs(number) > LARGEST:
        raise ValueError(f"{quoted(value)} is too large to be a measurement")
    return float(number)


Figure = Annotated[float, BeforeValidator(to_float)]
