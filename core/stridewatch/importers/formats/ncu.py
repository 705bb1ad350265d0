"""Nsight Compute's CSV: the details page (a row a metric), its per-kernel summary, and the raw page (a row a launch).

A kernel with one grid and block is a case, and its launches are the samples.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from stridewatch.importers.decoding.numbers import is_number
from stridewatch.importers.decoding.tables import Column, Table
from stridewatch.importers.drafts import Draft, Measurement
from stridewatch.importers.errors import NeedsFlag
from stridewatch.importers.names import from_repr, named_device
from stridewatch.importers.source import Source

_HEADER = re.compile(
    r'^(?![{\[])(?=.*(?:Kernel|Function|Demangled) Name[" ]*(?:[,;\t]|$))'
    r"(?=.*(?:Metric Unit|\w__\w+\.|Duration \[))[^,;\t\n]*([,;\t])",
    re.MULTILINE | re.IGNORECASE,
)
_DURATIONS = ("duration", "gpu__time_duration.sum", "gpu__time_duration.avg")
_RAW_METRIC = re.compile(r"(\S*\w__\S+|.+(?= \[))(?: \[(.*)\])?")
# Nanoseconds and bytes are whole, so a mark before three digits groups them, whatever the locale.
_WHOLE_UNITS = ("ns", "byte")
_GROUPED = re.compile(r"\d{1,3}(?:[,.' ]\d{2,3})*[,.' ]\d{3}")
_LAKHS = re.compile(r"\d\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")


@dataclass(frozen=True)
class _Figure:
    row: int
    metric: str
    unit: str
    value: float


def recognises(source: Source) -> bool:
    return _header(source) is not None


def _header(source: Source) -> re.Match[str] | None:
    head = source.text[: 2**24]
    return _HEADER.search(head) if " name" in head.lower() else None


def read(source: Source) -> Iterator[Draft]:
    header = _header(source)
    table = source.table_from(header, _is_output) if header else source.table
    kernels = (table.find("kernel_name", "demangled_name", "function_name") or table.require("Kernel Name")).cells
    launch = [column for name in ("block_size", "grid_size") if (column := table.find(name))]
    inputs = launch if source.options.inputs is None else [table.require(name) for name in source.options.inputs]
    cases, launches = table.parameters(inputs), table.texts(table.find("id"))
    models = table.texts(table.find("device_attribute_display_name", "device_name", "device"))
    capabilities, processes = table.texts(table.find("cc")), table.texts(table.find("process_id"))
    timer = "ncu-mean" if table.find("average") else "ncu"
    drafts: dict[tuple[str | None, str], Draft] = {}
    timed = set()
    for figure in _details(table, source) if table.find("metric_name") else _raw(table, source):
        row, metric = figure.row, None if figure.metric.lower() in _DURATIONS else figure.metric
        # A launch's time may be listed under two names.
        if metric is None and launches[row] and (processes[row], launches[row], figure.value) in timed:
            continue
        timed.add((processes[row], launches[row], figure.value if metric is None else None))
        model = named_device({"device": models[row]})
        draft = drafts.setdefault((model, capabilities[row]), Draft("ncu", timer, device=model, covers="ops"))
        params = {name: from_repr(value) if isinstance(value, str) else value for name, value in cases[row].items()}
        draft.measurements.append(Measurement(kernels[row], [figure.value], figure.unit, None, params, metric))
    if not drafts:
        offered = ", ".join(sorted(source.other_metrics)[:12]) or "none"
        raise NeedsFlag(
            f"the profile has no Duration: collect gpu__time_duration.sum, or choose a --metric among {offered}"
        )
    yield from drafts.values()


def _is_output(cells: list[str]) -> bool:
    """The profiler's messages and the program's own output share the stream with the table."""
    return cells[0].startswith("==") or (len(cells) < 5 and not cells[0].isdecimal())


def _is_wanted(metric: str, source: Source) -> bool:
    return metric.lower() in _DURATIONS or source.wants(metric)


def _details(table: Table, source: Source) -> Iterator[_Figure]:
    """Rows that give a rule's advice have no metric, and some metrics are words."""
    names, units = table.require("Metric Name").cells, list(map(_unit, table.require("Metric Unit").cells))
    column = table.find("average") or table.require("Metric Value")
    values = _numbers(table, column, units, [name.lower() in _DURATIONS for name in names])
    for row, name in enumerate(names):
        if name and (name.lower() in _DURATIONS or (not math.isnan(values[row]) and source.wants(name))):
            yield _Figure(row, name, units[row], values[row])


def _raw(table: Table, source: Source) -> Iterator[_Figure]:
    """The command line puts a row of units under the header, and the window puts each unit in its title."""
    first = 0 if table.require("ID").cells[0] else 1
    for column in table.columns:
        found = _RAW_METRIC.fullmatch(column.title)
        if found and (found[1].lower() in _DURATIONS or any(map(is_number, column.cells))):
            if not _is_wanted(found[1], source):
                continue
            unit = _unit(found[2] or (column.cells[0] if first else ""))
            strict = [row >= first and found[1].lower() in _DURATIONS for row in range(len(column.cells))]
            values = _numbers(table, column, [unit] * len(strict), strict)
            yield from (_Figure(row, found[1], unit, values[row]) for row in range(first, len(values)))


def _unit(text: str) -> str:
    return re.sub(r"\b([num]?)second\b", r"\1s", text)


def _numbers(table: Table, column: Column, units: list[str], strict: list[bool]) -> list[float]:
    """Text is no value, but in the rows that are `strict`, where it is refused."""
    cells = []
    for cell, unit, needed in zip(column.cells, units, strict, strict=True):
        if unit in _WHOLE_UNITS and _GROUPED.fullmatch(cell):
            cell = re.sub(r"\D", "", cell)
        elif _LAKHS.fullmatch(cell):
            cell = cell.replace(",", "")
        cells.append(cell if needed or is_number(cell) else "")
    # The compute capability has a point in every locale, and is no evidence of the decimal mark.
    metrics = [other for other in table.columns if _RAW_METRIC.fullmatch(other.title)]
    return Table(metrics, table.places, table.separator, table.options, table.notes).numbers(
        Column(column.title, cells)
    )
