"""Reading one file: recognise its format, and build its runs."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from stridewatch.errors import InputError, describe_invalid
from stridewatch.importers.commits import CommitFinder
from stridewatch.importers.errors import NoMeasurements, Unrecognised, quoted
from stridewatch.importers.notes import Notes
from stridewatch.importers.options import Options, matches
from stridewatch.importers.registry import IMPORTERS
from stridewatch.importers.runs import build_run
from stridewatch.importers.source import Importer, Source, first_item
from stridewatch.schema.archive import FORMAT as EXPORT_FORMAT
from stridewatch.schema.run import Run

OWN_FORMAT = "stridewatch"


@dataclass
class Reading:
    """What one file held. `unplaced` says why a commit that it names could not be put in its runs."""

    path: Path
    format: str
    runs: list[Run]
    notes: Notes
    unplaced: dict[str, str] = field(default_factory=dict)


def read_file(path: Path, options: Options) -> Reading:
    """Read a whole file, or raise an InputError that starts with its path."""
    try:
        return _read(Source(path, options))
    except ValidationError as error:
        raise InputError(f"{path}: {describe_invalid(error)}") from None
    except RecursionError:
        raise InputError(f"{path}: its content is nested too deeply") from None
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise


def _read(source: Source) -> Reading:
    if _holds_own_runs(source):
        return Reading(source.path, OWN_FORMAT, _own_runs(source), source.notes)
    if source.text[:1000].lstrip().startswith("{") and source.first.get("format") == EXPORT_FORMAT:
        raise Unrecognised("this is a project's export: give it to `stridewatch import` by name, as it was written")
    importer = _importer(source)
    try:
        drafts = list(importer.read(source))
    except ValidationError as error:
        raise InputError(f"not valid as {importer.name}: {describe_invalid(error)}") from None
    filled = [draft for draft in drafts if draft.measurements]
    if drafts and not filled:
        raise NoMeasurements("; ".join(["the file holds no measurements", *source.notes.lines()]))
    source.notes.leave_out("runs with no measurements", len(drafts) - len(filled))
    if filled:
        _account_for_metrics(source)
    commits = CommitFinder(source.notes)
    runs = [build_run(draft, source.options, source.notes, commits) for draft in filled]
    return Reading(source.path, importer.name, runs, source.notes, commits.unplaced)


def _importer(source: Source) -> Importer:
    names = ", ".join(importer.name for importer in IMPORTERS)
    if chosen := source.options.format:
        named = next((importer for importer in IMPORTERS if importer.name == chosen), None)
        if named is None:
            raise InputError(f"--format {quoted(chosen)} is not one of {names}")
        return named
    if found := next((importer for importer in IMPORTERS if importer.recognises(source)), None):
        return found
    raise Unrecognised(f"the content is not a Stridewatch run, nor any of {names}")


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
