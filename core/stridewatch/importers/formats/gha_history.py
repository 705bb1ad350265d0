"""github-action-benchmark's history: `data.js`, or the same object as JSON. It is parsed, never evaluated."""

from collections.abc import Iterator
from dataclasses import replace

from stridewatch.importers.drafts import Draft, Measurement, NamedCommit
from stridewatch.importers.formats.gha_custom import TIMER, Bench
from stridewatch.importers.source import Importer, Record, Source
from stridewatch.units import Better

_DIRECTIONS: dict[str | None, Better] = {"customBiggerIsBetter": "higher", "customSmallerIsBetter": "lower"}


class _Commit(Record):
    id: str | None = None
    timestamp: str | None = None
    message: str | None = None


class _Entry(Record):
    commit: _Commit | None = None
    date: str | None = None
    tool: str | None = None
    benches: list[Bench]


class _File(Record):
    entries: dict[str, list[_Entry]]


def _recognises(source: Source) -> bool:
    entries = source.first.get("entries")
    return isinstance(entries, dict) and ("lastUpdate" in source.first or '"benches"' in source.text)


def _read(source: Source) -> Iterator[Draft]:
    for file in map(_File.model_validate, source.objects):
        if not any(file.entries.values()):
            source.notes.say("the history has no entries")
        for suite in sorted(file.entries):
            for entry in file.entries[suite]:
                commit = entry.commit or _Commit()
                yield Draft(
                    suite=suite,
                    timer=TIMER,
                    measurements=list(_measurements(entry, source)),
                    # Suites often run the same names on different machines, so each is an environment too.
                    environment=suite,
                    commit=NamedCommit(commit.id or "", source.moment(commit.timestamp), subject=commit.message),
                    time=source.moment(entry.date),
                )


def _measurements(entry: _Entry, source: Source) -> Iterator[Measurement]:
    for bench in entry.benches:
        # The action copies Google Benchmark's aggregate rows as if each were a time.
        spread = entry.tool == "googlecpp" and bench.name.endswith(("_stddev", "_cv", "_RMS"))
        yield replace(bench.measure(source), better=_DIRECTIONS.get(entry.tool), spread=spread)


IMPORTER = Importer("gha-data-js", _recognises, _read)
