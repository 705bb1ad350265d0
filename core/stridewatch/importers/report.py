"""What an import understood, in lines for people."""

import statistics
from collections.abc import Iterable, Iterator

from stridewatch.cases import describe_case
from stridewatch.importers.notes import Notes
from stridewatch.importers.reading import Batch, Reading

_FILES_SHOWN_SINGLY = 10
_NOTES_SHOWN = 30


def describe_batch(batch: Batch) -> Iterator[str]:
    """A paragraph a file, or with many files, a paragraph a format."""
    groups: dict[str, list[Reading]] = {}
    for reading in batch.readings:
        singly = len(batch.readings) <= _FILES_SHOWN_SINGLY
        groups.setdefault(str(reading.path) if singly else reading.format, []).append(reading)
    for readings in groups.values():
        yield from _describe(readings)
    for reason, paths in (("in no known format", batch.passed_over), ("with no measurements", batch.empty)):
        if paths:
            yield f"left out, files {reason}: {len(paths)} ({_some(map(str, paths))})"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _describe(readings: list[Reading]) -> Iterator[str]:
    runs = [run for reading in readings for run in reading.runs]
    measured = [result for run in runs for result in run.results if result.samples]
    name = readings[0].path if len(readings) == 1 else plural(len(readings), "file")
    yield f"{name}: {readings[0].format}, {plural(len(measured), 'measurement')} in {plural(len(runs), 'run')}"
    if measured:
        first = measured[0]
        impls = (result.case.impl for result in measured)
        references = {run.reference for run in runs if any(r.case.impl == run.reference for r in run.results)}
        yield f"  such as: {describe_case(first.case)[:200]} = {statistics.median(first.samples):.6g} {first.unit}"
        yield f"  impls: {_some(impls)}" + (f"; reference: {_some(sorted(references))}" if references else "")
        yield f"  units: {_some(_direction(result.unit, result.direction) for result in measured)}"
        yield f"  devices: {_some(run.device.model for run in runs)}"
    if commits := [run.commit.sha[:12] for run in runs if run.commit]:
        yield f"  commits: {_some(commits, 3)}"
    notes = Notes()
    for reading in readings:
        notes.absorb(reading.notes)
    remarks = list(notes.remarks)
    notes.remarks = dict.fromkeys(remarks[:_NOTES_SHOWN])
    notes.count("further remarks", len(remarks[_NOTES_SHOWN:]))
    yield from (f"  {line}" for line in notes.lines())


def _direction(unit: str | None, better: str) -> str:
    return f"{unit} (not judged)" if better == "neither" else f"{unit} ({better} is better)"


def _some(names: Iterable[str], most: int = 6) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if len(distinct) > most else "")
