"""`stridewatch capture`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from stridewatch.callfiles import write_calls
from stridewatch.errors import InputError, about
from stridewatch.reports.plain import one_line
from stridewatch.runfiles import writable
from stridewatch.schema.calls import Capture
from stridewatch.wording import counted
from stridewatch_runners.capture.gathering import gather
from stridewatch_runners.capture.live import record
from stridewatch_runners.sources.registry import is_calls_file

_NAMED = 3


def command(
    program: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="Such as: python train.py", show_default=False)
    ] = None,
    out: Annotated[Path, typer.Option(help="The calls file to write.")] = Path("calls.json"),
    seconds: Annotated[float | None, typer.Option(help="Stop the program this long after its first call.")] = None,
    from_trace: Annotated[Path | None, typer.Option(help="Read a torch profiler trace, and run nothing.")] = None,
) -> None:
    """Record the distinct aten calls of an unedited program, as a suite. Exits as the program does."""
    if bool(program) == bool(from_trace):
        raise InputError("give either a command, as in `capture --out calls.json -- python train.py`, or --from-trace")
    if seconds is not None and (from_trace or not seconds > 0):
        raise InputError("--seconds takes a number above zero, and goes with a command")
    if not is_calls_file(str(out)):
        raise InputError(f"--out must end in .json or .json.gz, by which `bench` knows a calls file: {out}")
    if from_trace and from_trace.resolve() == out.resolve():
        raise InputError(f"--out would overwrite the trace {from_trace}")
    writable(out)
    capture, status = (_from_trace(from_trace), 0) if from_trace else _from_program(program or [], seconds)
    write_calls(capture, out)
    for line in _summary(capture, out):
        typer.echo(one_line(line), err=True)
    if status:
        typer.echo(f"The program failed with status {status}, so these are its calls until then.", err=True)
        raise typer.Exit(status)


def _from_trace(path: Path) -> Capture:
    from stridewatch_runners.capture.traces.reading import read_trace  # It imports torch.

    with about(path):
        return gather(read_trace(path))


def _from_program(program: list[str], seconds: float | None) -> tuple[Capture, int | None]:
    recording = record(program, seconds)
    if recording.sightings:
        return gather(recording.sightings), recording.status
    ending = "was stopped" if recording.status is None else f"exited with status {recording.status}"
    hint = "; Python's -E, -I and -S keep the recorder out" if recording.status == 0 else ""
    raise InputError(f"{program[0]} {ending} and no torch call was seen, so nothing was written{hint}")


def _summary(capture: Capture, out: Path) -> list[str]:
    made = sum(sum(call.counts.values()) for call in capture.calls)
    lines = [f"Wrote {out}: {counted(len(capture.calls), 'distinct call')} of {made:,} on the device {capture.device}."]
    if others_us := sum(capture.others_us.values()):
        names = ", ".join(name[:60] for name in list(capture.others_us)[:_NAMED])
        lines.append(f"{others_us / capture.time_us:.1%} of the time cannot be replayed, most of it in {names}.")
    return [*lines, f"Time them with: stridewatch bench {shlex.quote(str(out))} --out run.json"]
