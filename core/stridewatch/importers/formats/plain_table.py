"""A plain table, as CSV, JSON Lines or a JSON array: a row a measurement, with columns known by their names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from stridewatch.errors import InputError
from stridewatch.importers.decoding.documents import parse_documents
from stridewatch.importers.decoding.numbers import is_blank, is_number, to_float
from stridewatch.importers.decoding.quantities import split_quantity
from stridewatch.importers.decoding.tables import Column, Table, fold, folded_names
from stridewatch.importers.decoding.text import keyword
from stridewatch.importers.drafts import Draft, Measurement, NamedCommit
from stridewatch.importers.errors import NeedsFlag, quoted
from stridewatch.importers.names import DEVICE_KEYS, IMPL_KEYS, looks_like_impl, names_a_metric, split_unit
from stridewatch.importers.source import Importer, Source, first_item
from stridewatch.schema.run import Status
from stridewatch.units import BYTES, Better, parse_unit

_ROLES = {
    "op": ("op", "operator", "op_name", "name", "benchmark", "benchmark_name", "kernel", "kernel_name", "test", "case"),
    "unit": ("unit", "units", "time_unit"),
    "impl": IMPL_KEYS,
    "params": ("params", "parameters"),
    "metric": ("metric", "metric_name", "measure"),
    "better": ("better", "direction"),
    "status": ("status",),
    "correct": ("correct", "is_correct", "correctness"),
    "message": ("message", "error"),
    "commit": ("commit", "sha", "commit_sha", "git_sha", "commit_hash", "git_hash", "git_commit", "revision"),
    "commit_time": ("commit_time", "commit_date"),
    "date": ("date", "timestamp", "datetime"),
    "branch": ("branch",),
    "device": DEVICE_KEYS,
    "suite": ("suite",),
    "environment": ("environment",),
}
_SAMPLE_KEYS = ("samples", "times", "timings", "latencies", "durations")
_TIME_KEYS = (
    *("gpu_time", "time", "latency", "duration", "runtime", "elapsed"),
    *("execution_time", "exec_time", "elapsed_time", "kernel_time", "wall_time"),
)


def _spellings(*statistics: str) -> list[str]:
    """A statistic alone, and before or after each name for a time: `median`, `median_time`, `latency_median`."""
    pairs = [pair for statistic in statistics for time in _TIME_KEYS for pair in ((statistic, time), (time, statistic))]
    return [*statistics, *map("_".join, pairs)]


# The first of these that a table has is its measurement.
_VALUE_KEYS = (
    *(*_SAMPLE_KEYS, "value", *_spellings("median", "p50", "med"), *_TIME_KEYS, *_spellings("mean", "avg", "average")),
    *("result", "throughput", "bandwidth", "score"),
)
# Columns that describe a measurement, and so would cut its history if they were parameters.
_BOOKKEEPING = re.compile(
    r"(.*_)?(std|stddev|stdev|variance|iqr|noise|outliers|p\d\d|speedup)|min|max|range|extra|rounds|iterations|"
    r"(n_|num_)?(iters|reps|repeats|runs)|"
    r"(rep|repeat|repetition|iteration|trial|run|sample)(_(id|idx|index))?|id|"
    r"notes?|comments?|remarks?|host|hostname|machine|author|skipped"
)
_STATUSES: dict[str, Status] = {
    **dict.fromkeys(("", "ok", "pass", "passed", "success", "succeeded", "done", "completed"), "ok"),
    **dict.fromkeys(("crashed", "error", "fail", "failed", "failure", "timeout", "oom"), "crashed"),
    **dict.fromkeys(("skip", "skipped", "unsupported", "not_supported"), "skipped"),
    **dict.fromkeys(("incorrect", "mismatch"), "incorrect"),
}
_WRONG = {"false", "no", "0", "fail", "failed"}
_DIRECTIONS: dict[str, Better | None] = {
    **dict.fromkeys(("lower", "smaller", "lower_is_better"), "lower"),
    **dict.fromkeys(("higher", "bigger", "higher_is_better"), "higher"),
    "neither": "neither",
    "": None,
}

DESCRIPTIVE_KEYS = {key for role, keys in _ROLES.items() if role not in ("op", "unit") for key in keys}


def _base(title: str) -> str:
    return keyword(split_unit(title)[0])


def _recognises(source: Source) -> bool:
    if source.objects:
        # A tool's report may have a key such as `duration`, but it nests its results.
        nested = (
            key for key, value in source.first.items() if first_item(value) and keyword(key) not in _ROLES["params"]
        )
        if any(nested):
            return False
    elif source.layout is None or not source.layout.regular:
        return False
    if any(_base(title) in _VALUE_KEYS for title in source.titles) or source.keys & {
        *_ROLES["unit"],
        *_ROLES["commit"],
    }:
        return True
    if (source.objects or source.keys & {"op", "operator", "op_name"}) and any(map(names_a_metric, source.titles)):
        return True
    named = source.objects or source.keys & {*_ROLES["op"], *IMPL_KEYS}
    return bool(named) and any(split_unit(title)[1] and not looks_like_impl(title) for title in source.titles)


def _read(source: Source) -> Iterator[Draft]:
    table = source.table
    inputs = None if source.options.inputs is None else [table.require(name) for name in source.options.inputs]
    roles = _roles(table, inputs or [])
    free = [column for column in table.columns if column not in [*roles.values(), *(inputs or [])]]
    primary = _primary(free, source)
    free = [column for column in free if column not in primary]
    if inputs is None:
        inputs = _inputs(free, roles, source)
    others = [column for column in free if column not in inputs]
    measured = primary + [c for c in others if c.numeric and c.filled and source.wants(c.title)]
    if ignored := [column.title for column in others if not column.numeric]:
        source.notes.say(f"columns that were ignored: {', '.join(ignored)}")
    source.notes.say(f"values are in {_titles(measured)}; parameters are {_titles(inputs) or 'none'} (see --inputs)")
    rows = list(_cases(table, roles, inputs, source))
    drafts = list(_drafts(table, roles, source))
    by_impl = "impl" not in roles and len(primary) > 1 and any(looks_like_impl(column.title) for column in primary)
    for column in measured:
        name, unit = split_unit(column.title)
        impl = re.sub(r"_(time|latency)$", "", fold(name)) if by_impl and column in primary else None
        metric = None if [column] == primary or impl else name.lower()
        for case, draft, cell, samples in zip(rows, drafts, column.cells, _samples(column, table), strict=True):
            stated = split_quantity(cell)[1] or unit or (case.unit if column in primary else None)
            measurement = replace(case, samples=samples, unit=stated, metric=metric or case.metric)
            measurement.impl, measurement.status = impl or case.impl, _failure(cell) or case.status
            draft.measurements.append(measurement)
    yield from {id(draft): draft for draft in drafts}.values()


def _titles(columns: list[Column]) -> str:
    return ", ".join(column.title for column in columns)


def _roles(table: Table, inputs: list[Column]) -> dict[str, Column]:
    found = {role: table.find(*keys) for role, keys in _ROLES.items()}
    time = table.find("time")
    if found["date"] is None and time and not any(is_number(split_quantity(c)[0]) or c[0] == "[" for c in time.filled):
        found["date"] = time if time.filled else None
    # `direction` is as often a parameter: forward or backward.
    if (better := found["better"]) and better.key == "direction" and set(map(keyword, better.cells)) - set(_DIRECTIONS):
        found["better"] = None
    # `correct` may count right answers.
    if (correct := found["correct"]) and correct.numeric and correct.filled - {"0", "1"}:
        found["correct"] = None
    return {role: column for role, column in found.items() if column and column not in inputs}


def _primary(columns: list[Column], source: Source) -> list[Column]:
    named = [column for column in columns if _base(column.title) in _VALUE_KEYS]
    # A profiler's `Time (%)` is a share, and its time is in another column.
    named.sort(key=lambda column: (split_unit(column.title)[1] == "%", _VALUE_KEYS.index(_base(column.title))))
    for column in named:
        # A count of samples is no measurement.
        listed = any(cell.startswith("[") for cell in column.filled)
        numbers = (is_number(split_quantity(cell)[0]) for cell in column.filled)
        if listed or (_base(column.title) not in _SAMPLE_KEYS and any(numbers)):
            return [column]
    with_units = [column for column in columns if _is_measured(column) and split_unit(column.title)[1]]
    with_units = [column for column in with_units if not _BOOKKEEPING.fullmatch(_base(column.title))] or with_units
    if chosen := with_units or [column for column in columns if column.numeric and source.wants(column.title)]:
        return chosen
    raise NeedsFlag("no column of numbers is named value, time, latency or the like: name one with --metric COLUMN")


def _inputs(columns: list[Column], roles: dict[str, Column], source: Source) -> list[Column]:
    """The columns that are parameters. One that may be measured is none, unless it alone tells rows apart."""
    table = source.table
    candidates = [
        column
        for column in columns
        if not _BOOKKEEPING.fullmatch(_base(column.title))
        and not (column.numeric and (_base(column.title) in _VALUE_KEYS or names_a_metric(column.title)))
    ]
    doubtful = [column for column in candidates if _may_be_measured(column, table)]
    inputs = [column for column in candidates if column not in doubtful]
    known = [column.cells for column in (*inputs, *roles.values())] or [table.texts(None)]
    for column in doubtful:
        if len(set(zip(*known, column.cells, strict=True))) > len(set(zip(*known, strict=True))):
            raise NeedsFlag(
                f"the column {quoted(column.title)} may be a parameter or a measurement: "
                "name all the parameters with --inputs A,B"
            )
    return inputs


def _may_be_measured(column: Column, table: Table) -> bool:
    """Fractions, amounts of memory, and cells such as `23.7 TFLOP/s`. A cell such as `4 KB` is more often a size."""
    if column.numeric:
        memory = re.search(r"(^|_)(peak|mem|memory|vram|rss)(_|$)", column.key)
        return bool(memory) or any(isinstance(value, float) for value in table.values(column))
    units = (split_quantity(cell)[1] for cell in column.filled)
    return all(unit and parse_unit(unit).canonical != BYTES for unit in units)


def _failure(cell: str) -> Status | None:
    """The status that stands in place of a value: `FAILED`, `timeout`."""
    status = None if is_blank(cell) else _STATUSES.get(cell.lower())
    return None if status == "ok" else status


def _is_measured(column: Column) -> bool:
    return all(is_number(cell) or _failure(cell) for cell in column.filled)


def _cases(table: Table, roles: dict[str, Column], inputs: list[Column], source: Source) -> Iterator[Measurement]:
    cells = {role: table.texts(roles.get(role)) for role in _ROLES}
    impls = table.labels(roles.get("impl"))
    values = dict(zip(folded_names([column.title for column in inputs]), map(table.values, inputs), strict=True))
    for row, place in enumerate(table.places):
        op = cells["op"][row] if "op" in roles else source.op
        status, better = keyword(cells["status"][row]), keyword(cells["better"][row])
        if status.endswith(("_error", "_failed")):
            status = "failed"
        if _STATUSES.get(status) == "ok" and cells["correct"][row].lower() in _WRONG:
            status = "incorrect"
        if not op:
            raise InputError(f"{place}: the benchmark has no name")
        if status not in _STATUSES or better not in _DIRECTIONS:
            role, known = ("status", _STATUSES) if status not in _STATUSES else ("better", _DIRECTIONS)
            raise InputError(
                f"{place}: {role} is {quoted(cells[role][row])}, not one of {', '.join(filter(None, known))}; "
                "if the column is a parameter, name it with the others in --inputs"
            )
        params = {name: _nested(column[row], table) for name, column in values.items() if column[row] is not None}
        if more := _nested(cells["params"][row], table):
            params |= more if isinstance(more, dict) else {"params": more}
        yield Measurement(
            op=op,
            samples=[],
            unit=cells["unit"][row],
            impl=impls[row],
            params=params,
            metric=cells["metric"][row],
            better=_DIRECTIONS[better],
            status=_STATUSES[status],
            message=cells["message"][row],
        )


def _nested(value: Any, table: Table) -> Any:
    """A cell that holds a JSON array or object, as that."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(InputError):
            documents = parse_documents(value, table.notes)
            return documents[0] if len(documents) == 1 else value
    return value


def _samples(column: Column, table: Table) -> list[list[float]]:
    if not any(cell.startswith("[") for cell in column.cells):
        bare = Column(column.title, ["" if _failure(cell) else split_quantity(cell)[0] for cell in column.cells])
        return [[number] for number in table.numbers(bare)]
    rows = []
    for place, cell in zip(table.places, column.cells, strict=True):
        listed = [] if is_blank(cell) else _nested(cell, table)
        try:
            rows.append([to_float(sample) for sample in (listed if isinstance(listed, list) else [listed])])
        except ValueError as error:
            raise InputError(f"{place}, column {quoted(column.title)}: {error}") from None
    return rows


def _drafts(table: Table, roles: dict[str, Column], source: Source) -> Iterator[Draft]:
    """Each row's run: one for each commit, device, suite and environment, and with no commit, for each day."""
    shas, branches, suites, environments = (
        table.texts(roles.get(role)) for role in ("commit", "branch", "suite", "environment")
    )
    devices = table.labels(roles.get("device"))
    dates, commit_times = table.moments(roles.get("date")), table.moments(roles.get("commit_time"))
    drafts: dict[tuple[object, ...], Draft] = {}
    for row, date in enumerate(dates):
        key = (shas[row].lower() or (date and date.date()), branches[row], devices[row], suites[row], environments[row])
        if key not in drafts:
            drafts[key] = Draft(
                suite=suites[row] or ("table" if "op" in roles else source.op),
                timer="table",
                device=devices[row],
                environment=environments[row],
                commit=NamedCommit(shas[row], commit_times[row], branches[row]),
            )
        drafts[key].time = min(filter(None, [drafts[key].time, date]), default=None)
        yield drafts[key]


IMPORTER = Importer("table", _recognises, _read)
