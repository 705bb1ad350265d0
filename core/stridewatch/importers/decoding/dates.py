"""Dates, in the spellings of tools, locales and spreadsheets."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from stridewatch.errors import InputError
from stridewatch.importers.decoding.numbers import parse_number
from stridewatch.importers.errors import NeedsFlag, quoted
from stridewatch.importers.notes import Notes

_YEAR_LAST = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def evident_day_first(texts: Iterable[str]) -> bool | None:
    """Whether dates such as 01/02/2024 put the day first, where one of these texts proves it."""
    proofs = set()
    for found in filter(None, map(_YEAR_LAST.match, texts)):
        first, second = int(found[1]), int(found[3])
        if first > 12 or second > 12 or found[2] == ".":
            proofs.add(second <= 12)
    return proofs.pop() if len(proofs) == 1 else None


def parse_moment(text: str, notes: Notes, day_first: bool | None = None) -> datetime:
    """A date or time, in UTC. Numbers are Unix times, from seconds to nanoseconds, or a spreadsheet's days."""
    try:
        moment = _from_number(text) or _from_words(text, day_first)
        if moment.tzinfo is None:
            notes.say("times with no zone were read as UTC")
            moment = moment.replace(tzinfo=UTC)
        moment = moment.astimezone(UTC)
    except (ValueError, ArithmeticError):
        raise InputError(f"{quoted(text)} is not a date; write it as 2024-01-31T12:00:00Z") from None
    if not 1970 <= moment.year < 3000:
        raise InputError(f"the date {quoted(text)} lies outside the years 1970 to 2999")
    return moment


def _from_number(text: str) -> datetime | None:
    number = parse_number(text) or parse_number(text, "comma")
    if number is None or re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?", text):
        return None
    if 25_569 <= number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for ticks_a_second in (1, 10**3, 10**6, 10**9):
        if 10**8 <= number / ticks_a_second < 10**10:
            return _UNIX_EPOCH + timedelta(microseconds=round(number * 10**6) // ticks_a_second)
    raise ValueError(text)


def _from_words(text: str, day_first: bool | None) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if len(text) > 100:
        raise ValueError(text)
    found = _YEAR_LAST.match(text)
    if found and day_first is None:
        day_first = evident_day_first([text])
        if day_first is None and int(found[1]) != int(found[3]):
            raise NeedsFlag(
                f"the date {quoted(text)} may put the day or the month first: pass --day-first or --month-first"
            )
    # dateutil fills gaps from its default, so two defaults show whether the text holds a whole date.
    one, other = (
        parser.parse(text, default=default.replace(tzinfo=None), dayfirst=bool(found and day_first), tzinfos=_offset)
        for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))
    )
    if one != other:
        raise ValueError(text)
    return one


def _offset(name: str | None, seconds: int | None) -> int | None:
    """An abbreviation such as CST names several zones, and dateutil would take this machine's."""
    if name and seconds is None:
        raise ValueError(name)
    return seconds
