"""`stridewatch compare`: the verdict on run files."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from stridewatch.analysis.judge import judge, past_of
from stridewatch.cli.options import JsonOption, StrictOption
from stridewatch.errors import InputError
from stridewatch.importers import load_runs
from stridewatch.reports.terminal import exit_code, print_verdict
from stridewatch.schema.run import Run


def command(
    files: Annotated[list[Path], typer.Argument(metavar="[BASE] RUN", help="Run files, or other tools' results.")],
    as_json: JsonOption = False,
    strict: StrictOption = False,
) -> None:
    """Judge RUN against itself and against BASE. Exits 0 for a pass, 1 for a fail, 2 if it cannot tell."""
    if len(files) > 2:
        raise InputError(f"compare takes one or two files, not {len(files)}")
    *bases, runs = map(load_runs, files)
    run = runs[-1]
    verdict = judge(run, past_of(_base_for(run, bases[0]), run) if bases else None)
    for path, held in zip(files, (*bases, runs), strict=True):
        if len(held) > 1:
            verdict.notes.append(f"{path.name} holds {len(held):,} runs; only the last that could be used was.")
    if as_json:
        typer.echo(verdict.model_dump_json())
    else:
        print_verdict(verdict, Console(), [result.case for result in run.results])
    raise typer.Exit(exit_code(verdict, strict))


def _base_for(run: Run, bases: list[Run]) -> Run:
    """The last of a file's runs that is most like `run`. If even that cannot be compared, `past_of` says why."""

    def likeness(base: Run) -> tuple[bool, bool]:
        comparable = (base.timer, base.device.model, base.environment) == (run.timer, run.device.model, run.environment)
        return comparable, base.suite == run.suite

    return max(reversed(bases), key=likeness)
