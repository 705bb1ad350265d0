"""Reading files and folders: recognise each file's format, and build its runs."""

import gc
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from stridewatch.errors import InputError, about, describe_invalid
from stridewatch.importers.building.commits import CommitFinder
from stridewatch.importers.building.runs import build_run
from stridewatch.importers.errors import NoMeasurements, Unrecognised, quoted
from stridewatch.importers.formats import FORMATS, importer
from stridewatch.importers.notes import Notes
from stridewatch.importers.options import Options, matches
from stridewatch.importers.source import Source, first_item
from stridewatch.schema.archive import FORMAT as EXPORT_FORMAT
from stridewatch.schema.run import Run

OWN_FORMAT = "stridewatch"

_NEVER_RESULTS = {".git", ".hg", ".venv", "__pycache__", "node_modules"}
# Code and prose can quote results, or look like a table by chance.
_SOURCES = {
    *(".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".ipynb", ".py", ".rs", ".sh", ".ts"),
    *(".cfg", ".cmake", ".css", ".html", ".ini", ".md", ".rst", ".svg", ".toml", ".yaml", ".yml"),
}


@dataclass
class Reading:
    """What one file held. `unplaced` says why a commit that it names could not be put in its runs."""

    path: Path
    format: str
    runs: list[Run]
    notes: Notes
    unplaced: dict[str, str] = field(default_factory=dict)


@dataclass
class Batch:
    """Of a folder's files, `passed_over` are in no format and `empty` measured nothing. `problems` are refusals."""

    readings: list[Reading] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)
    empty: list[Path] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)


def read_all(paths: Iterable[Path], options: Options) -> Batch:
    batch = Batch()
    for given in paths:
        for path in _files(given, batch) if given.is_dir() else [given]:
            if path != given and path.suffix.lower() in _SOURCES:
                batch.passed_over.append(path)
                continue
            try:
                batch.readings.append(read_file(path, options))
            except InputError as error:
                if isinstance(error, Unrecognised) and path != given:
                    batch.passed_over.append(path)
                elif isinstance(error, NoMeasurements) and path != given:
                    batch.empty.append(path)
                else:
                    batch.problems.append(error)
    return batch


def _files(top: Path, batch: Batch) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        batch.problems.append(InputError(f"{error.filename}: cannot read it: {error.strerror}"))

    for folder, subfolders, names in os.walk(top, onerror=unreadable):
        subfolders[:] = sorted(set(subfolders) - _NEVER_RESULTS)
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))


def read_file(path: Path, options: Options) -> Reading:
    """Read a whole file, or raise an InputError that starts with its path."""
    # The collector would walk the growing heap again and again, and there are no cycles in it to find.
    gc.disable()
    with about(path):
        try:
            return _read(Source(path, options))
        except ValidationError as error:
            raise InputError(describe_invalid(error)) from None
        except MemoryError:
            raise InputError("there is not enough memory to read it; split the file") from None
        except RecursionError:
            raise InputError("its content is nested too deeply") from None
        finally:
            gc.enable()


def _read(source: Source) -> Reading:
    if _holds_own_runs(source):
        return Reading(source.path, OWN_FORMAT, _own_runs(source), source.notes)
    if source.text[:1000].lstrip().startswith("{") and source.first.get("format") == EXPORT_FORMAT:
        raise Unrecognised("this is a project's export: give it to `stridewatch import` by name, as it was written")
    name = _format(source)
    try:
        drafts = list(importer(name).read(source))
    except ValidationError as error:
        raise InputError(f"not valid as {name}: {describe_invalid(error)}") from None
    filled = [draft for draft in drafts if draft.measurements]
    if drafts and not filled:
        raise NoMeasurements("; ".join(["the file holds no measurements", *source.notes.lines()]))
    source.notes.leave_out("runs with no measurements", len(drafts) - len(filled))
    if filled:
        _account_for_metrics(source)
    commits = CommitFinder(source.notes)
    runs = [build_run(draft, source.options, source.notes, commits) for draft in filled]
    return Reading(source.path, name, runs, source.notes, commits.unplaced)


def _format(source: Source) -> str:
    name = source.options.format or next((name for name in FORMATS if importer(name).recognises(source)), None)
    if name is None:
        raise Unrecognised(f"the content is not a Stridewatch run, nor any of {', '.join(FORMATS)}")
    if name not in FORMATS:
        raise InputError(f"--format {quoted(name)} is not one of {', '.join(FORMATS)}")
    return name


def _holds_own_runs(source: Source) -> bool:
    if not source.text[:1000].lstrip().startswith(("{", "[")) or source.options.format:
        return False
    results = source.first.get("results")
    # In a plain table, `case` is a name.
    return isinstance(results, list) and (isinstance(first_item(results).get("case"), dict) or "timer" in source.first)


def _own_runs(source: Source) -> list[Run]:
    runs = []
    for number, document in enumerate(source.objects, 1):
        try:
            runs.append(Run.model_validate(document))
        except ValidationError as error:
            which = f"run {number} is " if len(source.objects) > 1 else ""
            raise InputError(f"{which}not a valid run: {describe_invalid(error)}") from None
    if source.options != Options():
        source.notes.say("Stridewatch's own runs are taken as they are; only --commit and --branch apply to them")
    return runs


def _account_for_metrics(source: Source) -> None:
    offered = sorted(source.other_metrics)
    for glob in source.options.metrics:
        if glob != "*" and not any(matches(glob, name) for name in offered):
            raise InputError(f"--metric {quoted(glob)} is not among its other metrics: {', '.join(offered) or 'none'}")
    if unused := [name for name in offered if not source.other_metrics[name]]:
        listed = ", ".join(unused[:12]) + (", ..." if len(unused) > 12 else "")
        source.notes.say(f"other metrics, imported only with --metric NAME: {listed}")
