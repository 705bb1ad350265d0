"""`stridewatch compare`: the verdict on run files."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from stridewatch.analysis.findings.judge import baseline_from, decide, judge
from stridewatch.cli.options import JsonOption, StrictOption
from stridewatch.errors import InputError
from stridewatch.importers.comparing import read_together, reading_notes, unit_notes
from stridewatch.reports.terminal import exit_code, print_verdict
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import Verdict


def command(
    files: Annotated[list[Path], typer.Argument(metavar="[BASE] RUN", help="Run files, or other tools' results.")],
    as_json: JsonOption = False,
    strict: StrictOption = False,
) -> None:
    """Judge RUN against itself and against BASE. Exits 0 for a pass, 1 for a fail, 2 if it cannot tell."""
    if len(files) > 2:
        raise InputError(f"compare takes one or two files, not {len(files)}")
    readings = read_together(files)
    *bases, runs = (reading.runs for reading in readings)
    heads = list({_stream(run): run for run in runs}.values())
    baselines = _baselines(heads, bases[0]) if bases else [None] * len(heads)
    pairs = list(zip(baselines, heads, strict=True))
    histories = [baseline_from(base, head) if base else None for base, head in pairs]
    verdict = _together(heads, list(map(judge, heads, histories)))
    verdict.notes += dict.fromkeys(note for base, head in pairs if base for note in unit_notes(base, head))
    verdict.notes += reading_notes(readings)
    for path, held in zip(files, (*bases, runs), strict=True):
        if len(held) > 1:
            verdict.notes.append(f"{path.name} holds {len(held):,} runs; the last of each suite and device was used.")
    if as_json:
        typer.echo(verdict.model_dump_json())
    else:
        print_verdict(verdict, Console(), [result.case for run in heads for result in run.results])
    raise typer.Exit(exit_code(verdict, strict))


def _stream(run: Run) -> tuple[str, str, str, str | None]:
    return run.timer, run.device.model, run.environment, run.suite


def _baselines(heads: list[Run], bases: list[Run]) -> list[Run | None]:
    """Each run's baseline is the last base of its stream. Where none has one, the suite's name is let go."""
    latest = {_stream(base): base for base in bases}
    if any(_stream(head) in latest for head in heads):
        return [latest.get(_stream(head)) for head in heads]
    comparable = {_stream(base)[:-1]: base for base in bases}
    # If even that leaves nothing to compare with, `baseline_from` says why.
    return [comparable.get(_stream(head)[:-1], bases[-1]) for head in heads]


def _together(runs: list[Run], verdicts: list[Verdict]) -> Verdict:
    if len(verdicts) == 1:
        return verdicts[0]
    several_devices = len({run.device.model for run in runs}) > 1
    for run, verdict in zip(runs, verdicts, strict=True):
        for finding in verdict.findings + verdict.doubts if several_devices else ():
            finding.device = run.device.model
    findings = sorted((finding for verdict in verdicts for finding in verdict.findings), key=lambda f: not f.fails)
    doubts = [doubt for verdict in verdicts for doubt in verdict.doubts]
    notes = list(dict.fromkeys(note for verdict in verdicts for note in verdict.notes))
    return Verdict(status=decide(findings, doubts), findings=findings, doubts=doubts, notes=notes)
