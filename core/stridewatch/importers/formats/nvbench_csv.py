"""nvbench's `--csv`. Columns come in the order of first use, so a later benchmark's axes stand among the figures."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from stridewatch.errors import InputError
from stridewatch.importers.decoding.delimited import check_size, read_amid_output
from stridewatch.importers.decoding.tables import Column, Table, cell_value
from stridewatch.importers.drafts import Draft, Measurement, check_cases
from stridewatch.importers.errors import quoted
from stridewatch.importers.names import take_impl
from stridewatch.importers.source import Source

# A state's primary metric is the first of these that it has. The timers are those of nvbench's JSON.
_TIMERS = {"gpu_time_sec": None, "batch_gpu_sec": "nvbench-batch", "cpu_time_sec": "nvbench-cpu"}
_UNITS = {"sec": "s", "elem/sec": "item/s", "bytes/sec": "B/s", "bytes": "B"}
_FIGURE = re.compile(r"(.+) \((sec|elem/sec|bytes/sec|bytes|%|hz)\)|samples|noise|bw ?(?:util|peak)", re.IGNORECASE)
_HEADER = re.compile(r"^Benchmark(,)Device,Device Name,(?:.*,)?Skipped\b.*", re.MULTILINE)
_FIXED = ("benchmark", "device", "device_name", "skipped")
_SKIPPED = {"yes": True, "true": True, "no": False, "false": False}


def recognises(source: Source) -> bool:
    in_a_log = "Device Name" in source.text and _HEADER.search(source.text) is not None
    return not source.objects and (in_a_log or source.keys.issuperset(_FIXED))


def read(source: Source) -> Iterator[Draft]:
    drafts: dict[tuple[str, str], Draft] = {}
    for table in _tables(source):
        for index, model, measurement in _measurements(table, source):
            if (index, model) not in drafts:
                drafts[index, model] = Draft("nvbench", "nvbench-cold", [], model, "cuda")
            drafts[index, model].measurements.append(measurement)
    yield from drafts.values()


def _measurements(table: Table, source: Source) -> Iterator[tuple[str, str, Measurement]]:
    """Each with its device's index and model."""
    names, skips = table.require("Benchmark").cells, table.require("Skipped").cells
    models = table.labels(table.require("Device Name"))
    indices, columns = table.require("Device").cells, _axes(table, source)
    check_cases(zip(indices, names, *(column.cells for column in columns), strict=True))
    axes = [(column.title, table.values(column)) for column in columns]
    times = [(key, table.numbers(column)) for key in _TIMERS for column in table.columns if column.key == key]
    others = [
        (found[1], column.key, _UNITS[found[2].lower()], table.numbers(column))
        for column in table.columns
        if (found := _FIGURE.fullmatch(column.title)) and (found[2] or "").lower() in _UNITS and source.wants(found[1])
    ]
    for row, (index, model) in enumerate(zip(indices, models, strict=True)):
        if skips[row].lower() not in _SKIPPED:
            raise InputError(f"{table.places[row]}: Skipped is {quoted(skips[row])}, not Yes or No")
        params = {name: values[row] for name, values in reversed(axes) if values[row] is not None}
        case = Measurement(names[row], [], "s", take_impl(params), params)
        if _SKIPPED[skips[row].lower()]:
            yield index, model, replace(case, status="skipped", message="nvbench skipped it")
            continue
        primary, time = next(((key, t[row]) for key, t in times if not math.isnan(t[row])), ("", math.nan))
        yield index, model, replace(case, samples=[time], timer=_TIMERS.get(primary))
        for metric, key, unit, values in others:
            if key != primary and not math.isnan(values[row]):
                yield index, model, replace(case, samples=[values[row]], unit=unit, metric=metric)


def _tables(source: Source) -> Iterable[Table]:
    """nvbench quotes nothing, though a name or an axis may hold commas, as the type `pair<int, int>` does."""
    if not (header := _HEADER.search(source.text)) or '"' in source.text[header.start() :]:
        return [source.table]
    check_size(1, source.text.count("\n") - 1)
    commas, lines = math.inf, []
    for line in source.text.split("\n"):
        commas = line.count(",") if _HEADER.match(line) else commas
        lines.append(_with_quotes(line) if line.count(",") > commas else line)
    return read_amid_output("\n".join(lines), _HEADER, source.options, source.notes)


def _with_quotes(line: str) -> str:
    """A comma within brackets, or before a space, ends no cell."""
    cells: list[list[str]] = []
    depth = 0
    for part in line.split(","):
        if not cells or not (depth or part.startswith(" ")):
            cells.append([])
        cells[-1].append(part)
        depth = max(0, depth + sum(map(part.count, "<([{")) - sum(map(part.count, ">)]}")))
    return ",".join(f'"{",".join(parts)}"' for parts in cells)


def _axes(table: Table, source: Source) -> list[Column]:
    if source.options.inputs is not None:
        return [table.require(name) for name in source.options.inputs]
    fixed = [table.require(key) for key in _FIXED]
    names, devices, _, skipped = fixed
    # An axis of powers of two has a second column, which spells it as `2^20`.
    free = [c for c in table.columns if c not in fixed and not (c.key.endswith("_pow2") and table.find(c.key[:-5]))]
    if table.columns[:3] != fixed[:3]:  # the columns have been moved about
        source.notes.say("the columns are not in nvbench's order, so a summary may pass for an axis; see --inputs")
        return [column for column in free if not _FIGURE.fullmatch(column.title)]
    axes = [column for column in free if column in table.columns[: table.columns.index(skipped)]]
    rows_of = defaultdict[str, list[int]](list)
    for row, name in enumerate(names.cells):
        rows_of[name].append(row)
    # A row brings in its axes and then its summaries. The first row's axes all stand before `Skipped`.
    past_their_axes = {0}
    for column in free[len(axes) :]:
        first = next((row for row, cell in enumerate(column.cells) if cell), 0)
        rows = rows_of[names.cells[first]]
        # A skipped row has its axes, and no summary.
        lacked = any(_SKIPPED.get(skipped.cells[row].lower()) and not column.cells[row] for row in rows)
        if first in past_their_axes or lacked or not _is_axis(column, [devices, *axes], rows):
            past_their_axes.add(first)
        else:
            axes.append(column)
    return axes


def _is_axis(column: Column, known: list[Column], rows: list[int]) -> bool:
    """An axis of numbers either has one value in a benchmark's rows, or tells them apart."""
    if _FIGURE.fullmatch(column.title):
        return False
    if not column.numeric:
        return True
    rows = [row for row in rows if column.cells[row]]
    cells = [column.cells[row] for row in rows]
    if len(set(cells)) == 1:
        return len(rows) > 1 or isinstance(cell_value(cells[0]), int)
    cases = [tuple(other.cells[row] for other in known) for row in rows]
    return len(set(zip(cases, cells, strict=True))) > len(set(cases))
