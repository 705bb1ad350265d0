"""Reading files to be compared with each other, and what a reader of the verdict must know about them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.importers.building.results import ONLY_IMPORT, UNKNOWN_UNIT
from stridewatch.importers.errors import NeedsFlag, quoted
from stridewatch.importers.options import Options
from stridewatch.importers.reading import Reading, read_file
from stridewatch.importers.report import plural
from stridewatch.schema.run import Run

_MOST_NOTES = 8
_FLAGS = "These flags belong to `stridewatch import`: pass the file through `import --dry-run`, and compare its output."


def read_together(paths: Sequence[Path]) -> list[Reading]:
    """Files that name no operator, as `old.csv` and `new.csv`, take the last one's."""
    last = _read(paths[-1])
    ops = {result.case.op for run in last.runs for result in run.results}
    op = ops.pop() if len(ops) == 1 else None
    return [*(_read(path, op) for path in paths[:-1]), last]


def reading_notes(readings: Sequence[Reading]) -> list[str]:
    """What was guessed or left out. A verdict has the warnings of the run that it judges, but not its baseline's."""
    *bases, last = readings
    told = {warning for run in last.runs for warning in run.warnings}
    lines = [[*_warnings(base, told), *base.notes.weighty_lines()] for base in bases]
    lines.append(last.notes.weighty_lines())
    shared = [line for line in lines[-1] if bases and all(line in others for others in lines)]
    distinct = len({reading.path.name for reading in readings}) == len(readings)
    notes = list(_notes("both files", shared))
    for reading, said in zip(readings, lines, strict=True):
        name = reading.path.name if distinct else str(reading.path)
        notes += _notes(name, [line for line in said if line not in shared])
    unexplained = any(" --" in note and "--dry-run" not in note for note in notes)
    return [*notes, _FLAGS] if unexplained else notes


def unit_notes(base: Run, run: Run) -> Iterator[str]:
    """Why cases that both runs have were not compared."""
    before, now = _units(base), _units(run)
    apart = Counter(
        (min(before[case].values()), min(units.values()))
        for case, units in now.items()
        if case in before and not units.keys() & before[case].keys()
    )
    for (old, new), count in apart.most_common(_MOST_NOTES):
        yield f"Not compared: {plural(count, 'case')} with {_unit(old)} in the baseline and {_unit(new)} in this run."


def _read(path: Path, op: str | None = None) -> Reading:
    try:
        reading = read_file(path, Options(op=op))
    except NeedsFlag as error:
        raise InputError(
            f"{error}. That is a flag of `stridewatch import`: pass the file through `import --dry-run`, "
            "and use what it prints"
        ) from None
    if not reading.runs:
        raise InputError(f"{path} holds no measurements: {'; '.join(reading.notes.lines())}")
    return reading


def _warnings(reading: Reading, told: set[str]) -> list[str]:
    warnings = (warning for run in reading.runs if run.source == "imported" for warning in run.warnings)
    return [warning.removesuffix(ONLY_IMPORT) for warning in dict.fromkeys(warnings) if warning not in told]


def _notes(where: str, lines: list[str]) -> Iterator[str]:
    yield from (f"In {where}, {line}." for line in lines[:_MOST_NOTES])
    if more := len(lines[_MOST_NOTES:]):
        yield f"In {where}, `stridewatch import --dry-run` shows {plural(more, 'more remark')}."


def _units(run: Run) -> dict[str, dict[str, str]]:
    """Each measured case's units: as its file spells them, by their canonical unit."""
    units: dict[str, dict[str, str]] = {}
    for result in run.results:
        if result.samples:
            units.setdefault(result.case.id, {})[result.canonical_unit] = result.unit or result.canonical_unit
    return units


def _unit(unit: str) -> str:
    return "no unit" if unit == UNKNOWN_UNIT else f"the unit {quoted(unit)}"
