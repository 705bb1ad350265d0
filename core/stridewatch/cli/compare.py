"""`stridewatch compare`: the verdict on run files."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from stridewatch.analysis.judge import judge, past_of
from stridewatch.cli.options import JsonOption, StrictOption
from stridewatch.errors import InputError
from stridewatch.reports.terminal import exit_code, print_verdict
from stridewatch.runfiles import read_run


def command(
    files: Annotated[list[Path], typer.Argument(metavar="[BASE] RUN", help="Run files, or other tools' results.")],
    as_json: JsonOption = False,
    strict: StrictOption = False,
) -> None:
    """Judge RUN against itself and against BASE. Exits 0 for a pass, 1 for a fail, 2 if it cannot tell."""
    if len(files) > 2:
        raise InputError(f"compare takes one or two files, not {len(files)}")
    *bases, run = map(read_run, files)
    verdict = judge(run, past_of(bases[0], run) if bases else None)
    if as_json:
        typer.echo(verdict.model_dump_json())
    else:
        print_verdict(verdict, Console(), [result.case for result in run.results])
    raise typer.Exit(exit_code(verdict, strict))
