"""The CSV of Triton's `perf_report`: input columns, then a column an impl.

Recent versions end each impl's name with the plot's y label, in brackets. Older ones mark neither unit nor inputs.
"""

import itertools
import re
from collections.abc import Iterator

from stridewatch.importers.decoding.numbers import is_number
from stridewatch.importers.decoding.tables import Column, Table, fold, folded_names
from stridewatch.importers.drafts import Draft, Measurement, check_cases
from stridewatch.importers.errors import NeedsFlag, Unrecognised, quoted
from stridewatch.importers.long_tables import Naming, refuse_large_run
from stridewatch.importers.names import looks_like_impl, names_a_metric, split_unit
from stridewatch.importers.source import Source
from stridewatch.importers.verdicts import find_verdicts, refuse_bad_news
from stridewatch.units import TIME, parse_unit

# The last group in brackets, which may hold one of its own: `Torch (JIT) (time (ms))`.
_LABELLED = re.compile(r"(.+) \(((?:[^()]|\([^()]*\))*)\)")
_PLAIN_TIMES = ("ms", "us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s", "ns", "sec", "seconds")


def recognises(source: Source) -> bool:
    return not source.objects and source.layout is not None and source.layout.regular and source.layout.has_numbers


def _inputs_and_series(source: Source) -> tuple[list[Column], list[Column]]:
    table = source.table
    named = [table.require(name) for name in source.options.inputs or ()]
    verdicts = find_verdicts(column for column in table.columns if column not in named)
    # With a column for each impl, a row's verdict does not say whose it is.
    refuse_bad_news(table, verdicts)
    table.columns = [column for column in table.columns if column not in verdicts]
    inputs = named or _inputs(table, source)
    return inputs, _series([column for column in table.columns if column not in inputs], source)


def _naming(head: Source) -> Naming:
    inputs, series = _inputs_and_series(head)
    return Naming([], inputs, len(series))


def read(source: Source) -> Iterator[Draft]:
    refuse_large_run(source, _naming)
    table, (inputs, series) = source.table, _inputs_and_series(source)
    check_cases(zip([None] * len(table.places), *(column.cells for column in inputs), strict=True), len(series))
    params = table.parameters(inputs)
    labelled = _share_a_label(series)
    measurements = []
    for column, name in zip(series, folded_names([column.title for column in series]), strict=True):
        impl, unit = _impl_and_unit(column.title, source, labelled=labelled)
        impl = fold(impl) if name == fold(column.title) else impl
        values = zip(table.numbers(column), params, strict=True)
        measurements += [Measurement(source.op, [value], unit, impl, case) for value, case in values]
    yield Draft(source.op, "triton-perf-report", measurements)


def _label(column: Column) -> str | None:
    found = _LABELLED.fullmatch(column.title[:500])
    return found[2] if found else None


def _share_a_label(columns: list[Column]) -> bool:
    labels = set(map(_label, columns))
    return len(labels) == 1 and None not in labels


def _impl_and_unit(title: str, source: Source, *, labelled: bool) -> tuple[str, str | None]:
    found = _LABELLED.fullmatch(title[:500])
    if not (found and labelled):
        return split_unit(title)
    line, shared = found[1], _label_unit(found[2])
    name, own = split_unit(line)
    if not (own and names_a_metric(line)):
        return line, shared
    if not shared or parse_unit(own) == parse_unit(shared):
        return name, own
    # `Triton PS` and `triton_second` are kernels' names, though their last words spell times.
    if line.endswith(own) and parse_unit(own).canonical == TIME and own not in _PLAIN_TIMES:
        return line, shared
    # One plot may have a line for time and another for bandwidth, so a line's own unit comes before the label's.
    source.notes.warn(f"the line {quoted(line)} was read in {own}, as its name says, and not in the y label's {shared}")
    return name, own


def _label_unit(label: str) -> str | None:
    """A label may go on after its unit: `GB/s (higher is better)`. A list such as `ms / GB/s` names none."""
    if sum(names_a_metric(part) for part in label.split(" / ") if part not in ("s", "sec")) > 1:
        return None
    ends = [len(label), *reversed([end.start() for end in re.finditer(r" ?[(,]|(?<=[)\]])", label)])]
    return next(filter(None, (split_unit(label[:end])[1] for end in ends)), None)


def _is_impl(column: Column) -> bool:
    """A column of text is an input whatever its name: `torch_dtype`."""
    return looks_like_impl(column.title) and not _is_text(column)


def _is_text(column: Column) -> bool:
    return bool(column.filled) and not any(map(is_number, column.filled))


def _inputs(table: Table, source: Source) -> list[Column]:
    inputs = list(itertools.takewhile(lambda column: _label(column) is None, table.columns))
    rest = table.columns[len(inputs) :]
    marked = _share_a_label(rest) and not any(map(_is_impl, inputs))
    # Brackets after a single name may be part of it, as in `Flash (v2)`, unless they are empty or hold a unit.
    lone = len(rest) == 1 and _label(rest[0]) and not split_unit(rest[0].title)[1]
    if inputs and marked and not (lone and len(inputs) > 1):
        return inputs
    if len(table.columns) < 2:
        raise Unrecognised("the table has no column of results")
    first, *others = table.columns
    if others and not _is_impl(first) and all(map(_is_impl, others)):
        source.notes.warn(f"the first column ({first.title}) was taken as the input; else pass --inputs")
        return [first]
    inputs = _leading_inputs(table.columns, table)
    if not inputs and _is_impl(first):
        inputs = _leading_inputs(table.columns[::-1], table)
    if not inputs:
        raise NeedsFlag("nothing tells the input columns from the results: name the inputs, as in --inputs M,N")
    names = ", ".join(column.title for column in inputs)
    source.notes.warn(f"columns of text or whole numbers ({names}) were taken as the inputs; else pass --inputs")
    return inputs


def _leading_inputs(columns: list[Column], table: Table) -> list[Column]:
    """The inputs at the start of these columns, or none where that is in doubt."""
    inputs = list(itertools.takewhile(lambda column: _may_be_input(column, table), columns))
    after = columns[len(inputs) :]
    distinct = len(set(zip(*(column.cells for column in inputs), strict=True))) == len(table.places)
    # Rows may repeat, but then the next column could be an input that holds fractions.
    if not after or _is_impl(after[0]):
        return inputs if after else []
    return inputs if distinct and not _may_be_a_setting(after[0], table) else []


def _may_be_a_setting(column: Column, table: Table) -> bool:
    """The same round fraction in every row, such as a dropout of 0.1."""
    first, *others = table.values(column)
    is_round = isinstance(first, float) and 0 < first < 1 and first == round(first, 2)
    return is_round and set(others) == {first} and not names_a_metric(column.title)


def _may_be_input(column: Column, table: Table) -> bool:
    if _is_impl(column) or names_a_metric(column.title) or not any(column.cells):
        return False
    return not any(isinstance(value, float) for value in table.values(column))


def _series(columns: list[Column], source: Source) -> list[Column]:
    """The columns of results, without bounds, differences and remarks."""
    titles = {column.title for column in columns}
    series = []
    for column in columns:
        bound = re.fullmatch(r"(.+)-(?:min|max)( \(.*\))?", column.title)
        if column.title == "Diff" or column.title.endswith("-CV") or (bound and bound[1] + (bound[2] or "") in titles):
            source.notes.pass_over("columns of bounds or differences")
        elif _is_text(column):
            source.notes.leave_out(f"columns of text ({quoted(column.title)})")
        else:
            series.append(column)
    return series
