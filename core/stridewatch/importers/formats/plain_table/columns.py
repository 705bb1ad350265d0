"""What a plain table's columns are for: the measurement, a parameter, or a fact about the row."""

import re

from stridewatch.importers.decoding.numbers import is_number, split_quantity
from stridewatch.importers.decoding.tables import Column, Table
from stridewatch.importers.decoding.text import keyword
from stridewatch.importers.errors import NeedsFlag, quoted
from stridewatch.importers.names import DEVICE_KEYS, IMPL_KEYS, names_a_metric, split_unit
from stridewatch.importers.source import Source
from stridewatch.importers.verdicts import failure
from stridewatch.units import BYTES, Better, parse_unit

ROLES = {
    "op": ("op", "operator", "op_name", "name", "benchmark", "benchmark_name", "kernel", "kernel_name", "test", "case"),
    "unit": ("unit", "units", "time_unit"),
    "impl": IMPL_KEYS,
    "params": ("params", "parameters"),
    "metric": ("metric", "metric_name", "measure"),
    "better": ("better", "direction"),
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
VALUE_KEYS = (
    *(*_SAMPLE_KEYS, "value", *_spellings("median", "p50", "med"), *_TIME_KEYS, *_spellings("mean", "avg", "average")),
    *("result", "throughput", "bandwidth", "score"),
)
# Columns that describe a measurement, and so would cut its history if they were parameters.
_BOOKKEEPING = re.compile(
    r"(.*_)?(std|stddev|stdev|variance|iqr|noise|outliers|p\d\d|speedup)|min|max|range|extra|rounds|iterations|"
    r"(n_|num_)?(iters|reps|repeats|runs)|"
    r"(rep|repeat|repetition|iteration|trial|run|sample)(_(id|idx|index))?|id|"
    r"notes?|comments?|remarks?|host|hostname|machine|author|skipped|exit_codes?|(device|gpu)_(id|idx|index|uuid)"
)
DIRECTIONS: dict[str, Better | None] = {
    **dict.fromkeys(("lower", "smaller", "lower_is_better"), "lower"),
    **dict.fromkeys(("higher", "bigger", "higher_is_better"), "higher"),
    "neither": "neither",
    "": None,
}

DESCRIPTIVE_KEYS = {key for role, keys in ROLES.items() if role not in ("op", "unit") for key in keys}
DESCRIPTIVE_KEYS |= {"status", "correct", "is_correct", "correctness"}


def base_name(title: str) -> str:
    return keyword(split_unit(title)[0])


def find_roles(table: Table, inputs: list[Column]) -> dict[str, Column]:
    found = {role: table.find(*keys) for role, keys in ROLES.items()}
    time = table.find("time")
    if found["date"] is None and time and not any(is_number(split_quantity(c)[0]) or c[0] == "[" for c in time.filled):
        found["date"] = time if time.filled else None
    # `direction` is as often a parameter: forward or backward.
    if (better := found["better"]) and better.key == "direction" and set(map(keyword, better.cells)) - set(DIRECTIONS):
        found["better"] = None
    return {role: column for role, column in found.items() if column and column not in inputs}


def find_primary(columns: list[Column], source: Source) -> list[Column]:
    named = [column for column in columns if base_name(column.title) in VALUE_KEYS]
    # A profiler's `Time (%)` is a share, and its time is in another column.
    named.sort(key=lambda column: (split_unit(column.title)[1] == "%", VALUE_KEYS.index(base_name(column.title))))
    for column in named:
        # A count of samples is no measurement.
        listed = any(cell.startswith("[") for cell in column.filled)
        numbers = (is_number(split_quantity(cell)[0]) for cell in column.filled)
        if listed or (base_name(column.title) not in _SAMPLE_KEYS and any(numbers)):
            return [column]
    with_units = [column for column in columns if _is_measured(column) and split_unit(column.title)[1]]
    with_units = [column for column in with_units if not _BOOKKEEPING.fullmatch(base_name(column.title))] or with_units
    if chosen := with_units or [column for column in columns if column.numeric and source.wants(column.title)]:
        return chosen
    raise NeedsFlag("no column of numbers is named value, time, latency or the like: name one with --metric COLUMN")


def find_inputs(columns: list[Column], roles: dict[str, Column], table: Table) -> list[Column]:
    """The columns that are parameters. One that may be measured is none, unless it alone tells rows apart."""
    candidates = [
        column
        for column in columns
        if not (_BOOKKEEPING.fullmatch(base_name(column.title)) or _numbers_the_cards(column))
        and not (column.numeric and _names_a_value(column))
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


def _numbers_the_cards(column: Column) -> bool:
    """A `device` beside the column that names the model."""
    return column.key == "device" and all(re.fullmatch(r"(cuda:)?\d+", cell) for cell in column.filled)


def _names_a_value(column: Column) -> bool:
    return column.key != "times" and (base_name(column.title) in VALUE_KEYS or names_a_metric(column.title))


def _may_be_measured(column: Column, table: Table) -> bool:
    """Fractions, amounts of memory, and cells such as `23.7 TFLOP/s`. A cell such as `4 KB` is more often a size."""
    if column.numeric:
        memory = re.search(r"(^|_)(peak|mem|memory|vram|rss)(_|$)", column.key)
        # A whole number of `times` counts either the timings or the repeats that the kernel was asked for.
        return bool(memory) or column.key == "times" or any(isinstance(value, float) for value in table.values(column))
    units = (split_quantity(cell)[1] for cell in column.filled)
    return all(unit and parse_unit(unit).canonical != BYTES for unit in units)


def _is_measured(column: Column) -> bool:
    return all(is_number(cell) or failure(cell) for cell in column.filled)
