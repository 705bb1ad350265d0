"""What a user can say about a file that the file does not say itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Literal, TypeVar

from stridewatch.units import Better

ValueT = TypeVar("ValueT")
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class Options:
    """The flags of `stridewatch import`. `units` and `directions` are keyed by a glob, or by None for the rest."""

    format: str | None = None
    metrics: tuple[str, ...] = ()
    inputs: tuple[str, ...] | None = None
    units: Mapping[str | None, str] = field(default_factory=dict)
    directions: Mapping[str | None, Better] = field(default_factory=dict)
    op: str | None = None
    impl: str | None = None
    reference: str | None = None
    suite: str | None = None
    device: str | None = None
    environment: str | None = None
    date: datetime | None = None
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    keep_types: bool = False
    encoding: str | None = None


def matches(glob: str, name: str) -> bool:
    """As in case patterns, brackets stand for themselves. Letter case is ignored."""
    return fnmatchcase(name.lower(), glob.lower().replace("[", "[[]"))


def by_name(choices: Mapping[str | None, ValueT], names: Iterable[str]) -> ValueT | None:
    """The last choice whose glob matches one of the names."""
    found = [choice for name in names for glob, choice in choices.items() if glob and matches(glob, name)]
    return found[-1] if found else None
