"""Printing lists, with users' text kept as text."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from stridewatch.errors import InputError, describe_invalid
from stridewatch.reports.plain import one_line

ModelT = TypeVar("ModelT", bound=BaseModel)


def plain(value: object) -> str:
    """A value on one line, with nothing that a terminal would act on."""
    return "" if value is None else one_line(str(value))


def print_list(
    items: Iterable[ModelT],
    headers: Sequence[str],
    cells: Callable[[ModelT], Sequence[object]],
    *,
    as_json: bool,
    empty: str,
) -> None:
    """A table, or a line of JSON an item."""
    if as_json:
        for item in items:
            print(item.model_dump_json())
        return
    table = Table(*(Column(header, overflow="fold") for header in headers), box=None)
    for item in items:
        table.add_row(*(Text(plain(cell)) for cell in cells(item)))
    console = Console()
    Console(width=None if console.is_terminal else 240).print(table if table.row_count else Text(empty))


def from_flags(model: type[ModelT], /, **flags: object) -> ModelT:
    """Build a request from the flags that were given."""
    try:
        return model.model_validate({name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None
