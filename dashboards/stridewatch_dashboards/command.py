"""`stridewatch report`: a run as one HTML file, with no service."""

from pathlib import Path
from typing import Annotated

import typer

from stridewatch.errors import InputError
from stridewatch.importers.comparing import read_together, reading_notes, unit_notes
from stridewatch.runfiles import write_whole
from stridewatch_dashboards.report import report_html


def command(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A run file, or another tool's results. Of several runs, the last.")
    ],
    base: Annotated[Path | None, typer.Option(help="A run file to judge it against.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Default: RUN's name, as .html, in this folder.")
    ] = None,
) -> None:
    """Write RUN's findings, layout matrix and worst cases as one HTML file. Exits 0 whatever the verdict."""
    readings = read_together([base, run] if base else [run])
    measured, baseline = readings[-1].runs[-1], readings[0].runs[-1] if base else None
    notes = [*(unit_notes(baseline, measured) if baseline else ()), *reading_notes(readings)]
    out = out or Path(f"{Path(run.name.removesuffix('.gz')).stem}.html")
    if out.resolve() in (path.resolve() for path in (run, base) if path):
        raise InputError(f"the report would overwrite {out}; choose another --out")
    write_whole(out, report_html(measured, baseline, notes).encode(errors="replace"))
    typer.echo(f"Wrote {out}", err=not out.is_file())
