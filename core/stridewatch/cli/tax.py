"""`stridewatch tax`"""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from stridewatch.analysis.tax import tax_of
from stridewatch.cli.options import JsonOption
from stridewatch.errors import about
from stridewatch.reports.tax import ROWS, print_tax
from stridewatch.runfiles import read_run

_LOG_WIDTH = 160


def command(
    path: Annotated[Path, typer.Argument(metavar="RUN", help="The run that `bench` made of a calls file.")],
    as_json: JsonOption = False,
    rows: Annotated[int, typer.Option(min=1, help="The most rows in the table. JSON has them all.")] = ROWS,
) -> None:
    """Rank the time that a captured program loses to its strides, by operator and source line."""
    run = read_run(path)
    with about(path):
        tax = tax_of(run)
    if as_json:
        typer.echo(tax.model_dump_json())
    else:
        print_tax(tax, Console(width=None if Console().is_terminal else _LOG_WIDTH), rows)
