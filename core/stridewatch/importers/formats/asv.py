"""airspeed velocity's result files, versions 1 and 2. Units and parameter names are in its `benchmarks.json`."""

import itertools
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import Field, ValidationError

from stridewatch.errors import InputError, describe_invalid
from stridewatch.importers.decoding.numbers import Figure, to_float
from stridewatch.importers.drafts import Draft, Measurement, NamedCommit, one_run
from stridewatch.importers.errors import quoted
from stridewatch.importers.names import from_repr, named_device, take_impl
from stridewatch.importers.source import Record, Source, first_item
from stridewatch.schema.run import MAX_RESULTS
from stridewatch.units import BYTES, Better, parse_unit

_UNITS_BY_PREFIX = {r"time_|timeraw_|Time[A-Z_]": "s", r"(peak)?mem_|(Peak)?Mem[A-Z_]": "B"}


class _File(Record):
    commit_hash: str
    date: str | None = None
    env_name: str | None = None
    python: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    requirements: dict[str, str | None] = Field(default_factory=dict)
    result_columns: list[str] = Field(default_factory=list)
    started_at: dict[str, Figure] = Field(default_factory=dict)
    results: dict[str, Any]


class _Entry(Record):
    """A value of None failed, and NaN was skipped."""

    result: list[float | None] | None = None
    params: list[list[str]] | None = None
    samples: list[list[Figure] | None] | list[Figure] | None = None
    started_at: Figure | None = None


class _Described(Record):
    unit: str | None = None
    param_names: list[str] = Field(default_factory=list)


def _describes_benchmarks(document: dict[str, Any]) -> bool:
    return "version" in document and {"param_names", "type"} <= first_item(document).keys()


def _is_companion(document: dict[str, Any]) -> bool:
    return _describes_benchmarks(document) or {"machine", "version", "os", "arch"} <= document.keys()


def recognises(source: Source) -> bool:
    return {"commit_hash", "results"} <= source.first.keys() or _is_companion(source.first)


def read(source: Source) -> Iterator[Draft]:
    if _is_companion(source.first):
        source.notes.say("benchmarks.json and machine.json describe the result files beside them, and hold no results")
        return
    for file in map(_File.model_validate, source.objects):
        described = _descriptions(file, source)
        entries = {name: _entry(name, file, source) for name in sorted(file.results)}
        starts = [*file.started_at.values(), *(entry.started_at for entry in entries.values())]
        gpu = named_device(file.params)
        yield Draft(
            suite="asv",
            timer="asv",
            measurements=one_run(
                m for name, entry in entries.items() for m in _measure(name, entry, described.get(name))
            ),
            device=gpu or str(file.params.get("cpu") or ""),
            device_kind=None if gpu else "cpu",
            card=str(file.params.get("machine") or ""),
            environment=file.env_name or _old_environment(file),
            commit=NamedCommit(file.commit_hash, source.moment(file.date)),
            time=source.moment(min((start for start in starts if start and start > 0), default=None)),
            software={"python": file.python},
        )


def _old_environment(file: _File) -> str:
    pins = (name + (version or "") for name, version in sorted(file.requirements.items()))
    return "-".join([f"py{file.python or ''}", *pins])


def _descriptions(file: _File, source: Source) -> dict[str, _Described]:
    """The `benchmarks.json`, in the file's folder or the one above, that describes most of these results."""
    best: dict[str, _Described] = {}
    folder = source.path.absolute().parent
    for path in (*sorted(folder.glob("*benchmarks.json*")), *sorted(folder.parent.glob("*benchmarks.json*"))):
        with suppress(InputError, ValidationError):
            index = Source(path, source.options).first if path.is_file() else {}
            names = file.results.keys() & index.keys() if _describes_benchmarks(index) else set()
            if len(names) > len(best):
                best = {name: _Described.model_validate(index[name]) for name in names}
    source.notes.count(
        "benchmarks that no benchmarks.json in this folder or the one above describes (parameters are numbered)",
        len(file.results) - len(best),
    )
    return best


def _entry(name: str, file: _File, source: Source) -> _Entry:
    row = file.results[name]
    if file.result_columns and isinstance(row, list):
        row = dict(zip(file.result_columns, row, strict=False))
    fields = row if isinstance(row, dict) else {"result": row}
    result = fields.get("result")
    values = [_value(name, value, source) for value in (result if isinstance(result, list) else [result])]
    try:
        return _Entry.model_validate(fields | {"result": None if result is None else values})
    except ValidationError as error:
        raise InputError(f"benchmark {quoted(name)}: {describe_invalid(error, most=1)}") from None


def _value(name: str, value: Any, source: Source) -> float | None:
    """asv stores whatever a `track_` benchmark returns. Its own timings are always numbers."""
    try:
        return None if value is None else to_float(value)
    except ValueError as error:
        if _unit(name, None):
            raise InputError(f"benchmark {quoted(name)}: {error}") from None
    source.notes.count("tracked values that are no number, kept as skipped")
    return math.nan


def _measure(name: str, entry: _Entry, described: _Described | None) -> Iterator[Measurement]:
    axes = entry.params or []
    count = math.prod(map(len, axes))
    if count > MAX_RESULTS:
        raise InputError(f"benchmark {quoted(name)} has over {MAX_RESULTS:,} combinations of parameters")
    values = [None] * count if entry.result is None else entry.result
    if len(values) != count:
        raise InputError(f"benchmark {quoted(name)} has {len(values)} values for {count} combinations of parameters")
    names = described.param_names if described else []
    if len(set(names)) != len(axes):
        names = [f"param{number}" for number in range(1, len(axes) + 1)]
    unit = _unit(name, described)
    better: Better | None = "lower" if unit and parse_unit(unit).canonical == BYTES else None
    for combination, value, samples in zip(itertools.product(*axes), values, _samples(entry, count), strict=True):
        params = dict(zip(names, map(from_repr, combination), strict=False))
        measurement = Measurement(name, [], unit, take_impl(params), params, better=better)
        if value is None:
            measurement.status, measurement.message = "crashed", "asv recorded a failure"
        elif math.isnan(value):
            measurement.status = "skipped"
        else:
            measurement.samples = samples or [value]
        yield measurement


def _samples(entry: _Entry, count: int) -> list[list[float]]:
    rows = entry.samples or []
    if count == 1 and (flat := [row for row in rows if isinstance(row, float)]):
        return [flat]
    return [row if isinstance(row, list) else [] for row in rows] if len(rows) == count else [[]] * count


def _unit(name: str, described: _Described | None) -> str | None:
    """Only the last part of a name gives its type: `time_units.mem_unit` is in bytes."""
    function = name.rpartition(".")[2]
    by_prefix = next((unit for prefix, unit in _UNITS_BY_PREFIX.items() if re.match(prefix, function)), None)
    stated = described.unit if described and described.unit != "unit" else None
    return by_prefix if stated is None or (by_prefix and parse_unit(stated) == parse_unit(by_prefix)) else stated
