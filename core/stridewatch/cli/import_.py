"""`stridewatch import`: other tools' results, or an exported project."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter, ValidationError
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from stridewatch import archive
from stridewatch.cli.options import ProjectOption, UrlOption
from stridewatch.client import Client
from stridewatch.errors import InputError, StridewatchError
from stridewatch.importers.decoding.dates import parse_moment
from stridewatch.importers.errors import quoted
from stridewatch.importers.formats import FORMATS
from stridewatch.importers.notes import Notes
from stridewatch.importers.options import DecimalMark, Options
from stridewatch.importers.placing import Placer
from stridewatch.importers.reading import Batch, read_all
from stridewatch.importers.report import describe_batch, plural
from stridewatch.reports.plain import one_line
from stridewatch.runfiles import dump_run
from stridewatch.schema.base import Label
from stridewatch.schema.run import Run
from stridewatch.units import Better

_MEANING, _FILING, _SPELLING = "What the numbers mean", "Where they are filed", "How the file is spelled"
_DIRECTIONS: dict[str, Better] = {"lower": "lower", "higher": "higher", "neither": "neither"}
_FORMATS = ", ".join(FORMATS)


def _flag(names: str, metavar: str | None, panel: str, text: str) -> Any:
    return typer.Option(names, metavar=metavar, rich_help_panel=panel, help=text, show_default=False)


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files and folders.", show_default=False)],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the runs as JSON lines; store nothing.")] = False,
    unit: Annotated[
        list[str] | None, _flag("--unit", "[NAME=]UNIT", _MEANING, "The unit, where the file states none.")
    ] = None,
    better: Annotated[
        list[str] | None, _flag("--better", "[NAME=]WAY", _MEANING, "lower or higher, where the unit does not tell.")
    ] = None,
    metric: Annotated[
        list[str] | None, _flag("--metric", "NAME", _MEANING, "Also import this metric; '*' for all.")
    ] = None,
    inputs: Annotated[str | None, _flag("--inputs", "A,B", _MEANING, "The columns that are parameters.")] = None,
    op: Annotated[str | None, _flag("--op", "NAME", _MEANING, "The operator, where the file names none.")] = None,
    impl: Annotated[str | None, _flag("--impl", "NAME", _MEANING, "The impl, where the file names none.")] = None,
    reference: Annotated[str | None, _flag("--reference", "IMPL", _MEANING, "The impl to judge others by.")] = None,
    commit: Annotated[
        str | None, _flag("--commit", "REV", _FILING, "Where the file names none. Default: the current checkout.")
    ] = None,
    branch: Annotated[str | None, _flag("--branch", "NAME", _FILING, "The branch of every run.")] = None,
    date: Annotated[str | None, _flag("--date", "TIME", _FILING, "The time, where the file gives none.")] = None,
    device: Annotated[str | None, _flag("--device", "MODEL", _FILING, "The GPU, where the file names none.")] = None,
    suite: Annotated[str | None, _flag("--suite", "NAME", _FILING, "The suite of every run.")] = None,
    environment: Annotated[str | None, _flag("--environment", "NAME", _FILING, "Keeps the series apart.")] = None,
    format_: Annotated[str | None, _flag("--format", "NAME", _SPELLING, f"Default: by content. {_FORMATS}.")] = None,
    decimal: Annotated[DecimalMark | None, _flag("--decimal", None, _SPELLING, "The decimal mark of a table.")] = None,
    day_first: Annotated[
        bool | None, _flag("--day-first/--month-first", None, _SPELLING, "How to read 01/02/2024.")
    ] = None,
    encoding: Annotated[str | None, _flag("--encoding", "NAME", _SPELLING, "Where it is not Unicode.")] = None,
    keep_types: Annotated[
        bool, _flag("--keep-types", None, _SPELLING, 'Keep a parameter saved as "1024" apart from 1024.')
    ] = False,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Import other tools' results, or an exported project. Every file is read and checked before any is stored."""
    options = Options(
        format=format_,
        metrics=tuple(metric or ()),
        inputs=None if inputs is None else tuple(name.strip() for name in inputs.split(",") if name.strip()),
        units=_by_name(unit, "--unit"),
        directions={name: _direction(way) for name, way in _by_name(better, "--better").items()},
        op=_label(op, "--op"),
        impl=_label(impl, "--impl"),
        reference=_label(reference, "--reference"),
        suite=_label(suite, "--suite"),
        device=_label(device, "--device"),
        environment=_label(environment, "--environment"),
        date=parse_moment(date, Notes(), day_first) if date else None,
        decimal=decimal,
        day_first=day_first,
        keep_types=keep_types,
        encoding=encoding,
    )
    # A pipe can be read only once, so only a plain file is asked whether it is an export.
    if export := next((path for path in files if path.is_file() and archive.is_archive(path)), None):
        if len(files) > 1 or options != Options() or commit or branch:
            raise InputError(f"{export} is a project's export: import it alone, with no flag that would change it")
        if dry_run:
            _show_export(export)
        else:
            _restore(export, url, project)
        return
    batch = _read(files, options)
    placer = Placer(commit, _label(branch, "--branch"), options.date)
    if dry_run:
        runs = placer.place(batch.readings)
        _say(placer.notes.lines())
        _print_runs(runs)
        return
    with Client(url, project=project) as client:
        placer.default_branch = client.project_info().default_branch
        runs = placer.place(batch.readings)
        _say(placer.notes.lines())
        _post(runs, client)


def _label(text: str | None, flag: str) -> str | None:
    try:
        return None if text is None else TypeAdapter(Label).validate_python(text.strip())
    except ValidationError:
        raise InputError(f"{flag} takes 1 to 255 characters of text") from None


def _by_name(choices: list[str] | None, flag: str) -> dict[str | None, str]:
    parts = (choice.rpartition("=") for choice in choices or ())
    return {name or None: _label(value, flag) or "" for name, _, value in parts}


def _direction(way: str) -> Better:
    if way.lower() not in _DIRECTIONS:
        raise InputError(f"--better takes lower, higher or neither, not {quoted(way)}")
    return _DIRECTIONS[way.lower()]


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(one_line(line), file=sys.stderr)


def _read(paths: list[Path], options: Options) -> Batch:
    batch = read_all(paths, options)
    if len(batch.problems) == 1:
        raise InputError(one_line(f"{batch.problems[0]}; nothing was imported"))
    if batch.problems:
        _say(map(str, batch.problems))
        raise InputError(f"{len(batch.problems)} files cannot be read; nothing was imported")
    _say(describe_batch(batch))
    if not batch.readings:
        raise InputError("no file holds results in a known format")
    return batch


def _print_runs(runs: Iterable[Run]) -> None:
    for run in runs:
        sys.stdout.buffer.write(dump_run(run) + b"\n")
    sys.stdout.buffer.flush()


def _show_export(path: Path) -> None:
    # Counting checks the whole file before any of it is printed.
    count = sum(1 for _ in archive.read_runs(path))
    _say([f"{path}: a project's export, with {plural(count, 'run')}; its alerts and settings are not printed"])
    _print_runs(archive.read_runs(path))


def _restore(path: Path, url: str | None, project: str | None) -> None:
    with Client(url, project=project) as client, _progress() as progress:
        task = progress.add_task("", total=None)
        summary = archive.restore(path, client, lambda: progress.advance(task))
    print(one_line(summary))


def _progress() -> Progress:
    return Progress("Importing", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=Console(stderr=True))


def _post(runs: list[Run], client: Client) -> None:
    stored = 0
    with _progress() as progress:
        for done, run in enumerate(progress.track(runs)):
            try:
                stored += client.post_run(run)
            except StridewatchError as error:
                raise StridewatchError(
                    f"{error}; {done} of {plural(len(runs), 'run')} are stored, and importing again goes on from there"
                ) from None
    print(f"Imported {plural(stored, 'run')} into {client.project}; it already had {len(runs) - stored:,}.")
    if runs:
        print(f"The newest: {client.run_page(runs[-1].id)}")
