"""Google Benchmark's JSON and CSV. Repetitions of a name are samples of one measurement."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from pydantic import ConfigDict, Field

from stridewatch.importers.decoding.numbers import LARGEST, Figure, parse_number
from stridewatch.importers.decoding.tables import Table, cell_value
from stridewatch.importers.drafts import Draft, Measurement, one_run
from stridewatch.importers.errors import Unrecognised
from stridewatch.importers.names import named_device, shorten, split_unit, take_impl
from stridewatch.importers.source import Record, Source, first_item
from stridewatch.schema.run import Status

_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|cv|BigO|RMS)")
_NAMED_ARGUMENT = re.compile(r"([^:]+):([^:]+)")
_CONSOLE = re.compile(r"\bBenchmark +Time +CPU +Iterations\b")
_COLUMNS = {"name", "iterations", "real_time", "cpu_time"}
_CLOCKS = {"real_time", "manual_time", "process_time"}
_NOT_COUNTERS = {
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
}
_COUNTER_UNITS = {"bytes_per_second": "B/s", "items_per_second": "item/s", "allocs_per_iter": "allocs"}


class _Row(Record):
    model_config = ConfigDict(extra="allow")

    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    real_time: Figure = math.nan
    cpu_time: Figure = math.nan
    time_unit: str | None = None
    error_occurred: bool | None = None
    error_message: str | None = None
    # Counters share the row with the tool's own fields, and one may be named `skipped`.
    skipped: Any = None
    skip_message: str | None = None


class _File(Record):
    context: dict[str, Any] = Field(default_factory=dict)
    benchmarks: list[_Row]


def recognises(source: Source) -> bool:
    if "benchmarks" in source.first:
        return "context" in source.first or "real_time" in first_item(source.first["benchmarks"])
    return source.keys >= _COLUMNS or _is_console(source)


def _is_console(source: Source) -> bool:
    is_table = source.objects or source.keys >= _COLUMNS
    return not is_table and "Iterations" in source.text and bool(_CONSOLE.search(source.text))


def read(source: Source) -> Iterator[Draft]:
    if _is_console(source):
        raise Unrecognised(
            "this is Google Benchmark's console text, whose times are rounded: "
            "run it with --benchmark_format=json, or with --benchmark_out=FILE"
        )
    documents = source.objects if "benchmarks" in source.first else [{"benchmarks": _table_rows(source.table)}]
    for file in map(_File.model_validate, documents):
        context = file.context
        yield Draft(
            suite=PureWindowsPath(str(context.get("executable") or "")).name.removesuffix(".exe") or "google-benchmark",
            timer="google-benchmark",
            measurements=one_run(
                m for name, row in _timed_rows(file.benchmarks, source) for m in _measure(name, row, source)
            ),
            device=named_device(context),
            time=source.moment(context.get("date")),
            software={"google-benchmark": str(context.get("library_version") or "")},
        )


def _table_rows(table: Table) -> list[dict[str, Any]]:
    columns: dict[str, list[Any]] = {}
    for column in table.columns:
        declared = column.key in _Row.model_fields or column.key in _NOT_COUNTERS | _COUNTER_UNITS.keys()
        timed = column.key in ("real_time", "cpu_time") or (column.numeric and column.key not in _Row.model_fields)
        cells = table.numbers(column) if timed else [cell or None for cell in column.cells]
        columns[column.key if declared else column.title] = list(cells)
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _timed_rows(rows: list[_Row], source: Source) -> Iterator[tuple[str, _Row]]:
    """Each repetition, with its benchmark's name. One that reported only aggregates gives its median or mean."""
    names = {row.name: row for row in rows}
    aggregates: dict[str, list[tuple[str, _Row]]] = {}
    repeated = set()
    for row in rows:
        if aggregate := _aggregate(row, names):
            aggregates.setdefault(aggregate[0], []).append((aggregate[1], row))
        else:
            repeated.add(row.name)
            yield row.name, row
    for name, found in aggregates.items():
        kinds = {kind for kind, _ in found}
        best = None if name in repeated else next((kind for kind in ("median", "mean") if kind in kinds), None)
        for kind, row in found:
            if kind == best:
                source.notes.count(f"benchmarks with aggregates alone, read by their {kind}")
                yield name, row
            else:
                source.notes.pass_over("aggregate rows (mean, stddev, BigO and the like)")


def _aggregate(row: _Row, names: dict[str, _Row]) -> tuple[str, str] | None:
    """The benchmark and statistic of an aggregate row. Old versions and CSV mark one by its name alone."""
    suffixed = _AGGREGATE.fullmatch(row.name)
    if row.run_type == "aggregate":
        kind = row.aggregate_name or row.name.rpartition("_")[2]
        return row.run_name or row.name.removesuffix(f"_{kind}"), kind
    if row.run_type is None and suffixed and _has_aggregates(suffixed[1], names):
        return suffixed[1], suffixed[2]
    # A statistic of the user's own counts the repetitions as its iterations, as the stddev beside it does.
    name, _, kind = row.name.rpartition("_")
    stddev = names.get(f"{name}_stddev") if row.run_type is None and f"{row.name}_stddev" not in names else None
    alike = stddev and stddev is not row and _iterations(row) and _iterations(row) == _iterations(stddev)
    return (name, kind) if alike else None


def _has_aggregates(name: str, names: dict[str, _Row]) -> bool:
    """Benchmarks named `reduce_mean` and `reduce_stddev` differ in their iterations, and aggregates do not."""
    mean, stddev = names.get(f"{name}_mean"), names.get(f"{name}_stddev")
    # Old versions give the stddev no iterations.
    alike = stddev and (mean is None or _iterations(stddev) in (None, 0, _iterations(mean)))
    return bool(alike) or f"{name}_BigO" in names


def _iterations(row: _Row) -> object:
    return (row.model_extra or {}).get("iterations")


def _measure(name: str, row: _Row, source: Source) -> Iterator[Measurement]:
    op, params = _split_name(name)
    impl = take_impl(params)
    measurement = Measurement(op, [row.real_time], row.time_unit, impl, params, usual_unit="ns")
    if row.error_occurred or str(row.skipped).lower() == "true" or (row.error_message and math.isnan(row.real_time)):
        status: Status = "crashed" if row.error_occurred else "skipped"
        yield replace(
            measurement, unit=row.time_unit or "ns", status=status, message=row.error_message or row.skip_message
        )
        return
    yield measurement
    if source.wants("cpu_time"):
        yield replace(measurement, samples=[row.cpu_time], metric="cpu_time")
    for counter, value in (row.model_extra or {}).items():
        counted = type(value) in (int, float) and counter not in _NOT_COUNTERS and abs(value) <= LARGEST
        if counted and source.wants(counter):
            unit = _COUNTER_UNITS.get(counter) or split_unit(counter)[1]
            yield Measurement(op, [float(value)], unit, impl, params, metric=counter)


def _split_name(name: str) -> tuple[str, dict[str, Any]]:
    """`BM_copy/64/rows:8/manual_time` is the operator `BM_copy` with `args`, `rows` and `clock`."""
    parts = shorten(name).split("/")
    params: dict[str, Any] = {}
    while len(parts) > 1:
        named = _NAMED_ARGUMENT.fullmatch(parts[-1])
        if parts[-1] in _CLOCKS:
            params["clock"] = " ".join(filter(None, [parts[-1], params.get("clock")]))
        elif re.fullmatch(r"0|-?[1-9]\d{0,18}", parts[-1]):
            params.setdefault("args", []).insert(0, parse_number(parts[-1]))
        elif named and named[1] not in {*params, "args", "clock"}:
            params[named[1]] = cell_value(named[2])
        else:
            break
        parts.pop()
    return "/".join(parts), params
