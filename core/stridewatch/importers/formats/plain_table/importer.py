"""A plain table, as CSV, JSON Lines or a JSON array: a row a measurement, with columns known by their names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from stridewatch.errors import InputError
from stridewatch.importers.decoding.delimited import read_records
from stridewatch.importers.decoding.documents import parse_documents
from stridewatch.importers.decoding.numbers import is_blank, split_quantity, to_float
from stridewatch.importers.decoding.tables import Column, Table, fold
from stridewatch.importers.decoding.text import keyword, tidy
from stridewatch.importers.drafts import Draft, Measurement, NamedCommit, check_cases
from stridewatch.importers.errors import quoted
from stridewatch.importers.formats.plain_table.columns import (
    DIRECTIONS,
    ROLES,
    VALUE_KEYS,
    base_name,
    find_inputs,
    find_primary,
    find_roles,
)
from stridewatch.importers.formats.plain_table.nesting import flatten
from stridewatch.importers.long_tables import Naming, refuse_large_run
from stridewatch.importers.names import IMPL_KEYS, looks_like_impl, names_a_metric, shorten, split_unit, take_impl
from stridewatch.importers.source import Source, first_item
from stridewatch.importers.verdicts import failure, find_verdicts, read_verdicts
from stridewatch.schema.run import Status

_RUN_ROLES = ("commit", "date", "branch", "device", "suite", "environment")


def recognises(source: Source) -> bool:
    titles = source.titles
    if source.objects:
        rows = flatten(source.objects[:100]).rows[:100]
        # A tool's report may have a key such as `duration`, but it nests its results under names of its own.
        if any(first_item(value) and keyword(key) not in ROLES["params"] for key, value in rows[0].items()):
            return False
        titles = list({title for row in rows for title in row})
    elif source.layout is None or not source.layout.regular:
        return False
    keys = set(map(keyword, titles))
    if any(base_name(title) in VALUE_KEYS for title in titles) or keys & {*ROLES["unit"], *ROLES["commit"]}:
        return True
    if (source.objects or keys & {"op", "operator", "op_name"}) and any(map(names_a_metric, titles)):
        return True
    named = source.objects or keys & {*ROLES["op"], *IMPL_KEYS}
    return bool(named) and any(split_unit(title)[1] and not looks_like_impl(title) for title in titles)


def _table(source: Source) -> tuple[Table, set[str]]:
    """The table, and the titles of the columns that the file itself marks as measured."""
    if not source.objects:
        return source.table, set()
    flat = flatten(source.objects, source.options.inputs or ())
    source.notes.leave_out("JSON values that are not objects", flat.not_objects)
    if flat.ignored:
        ignored = shorten(", ".join(sorted(flat.ignored)), 200)
        source.notes.warn(f"keys beside the rows that were ignored: {ignored}; name any parameter in --inputs")
    return read_records(flat.rows, source.options, source.notes), set(map(tidy, flat.measured))


class _Parts(NamedTuple):
    """What a table's columns are for."""

    roles: dict[str, Column]
    primary: list[Column]
    verdicts: list[Column]
    inputs: list[Column]
    others: list[Column]

    @property
    def naming(self) -> list[Column]:
        return [*self.inputs, *(self.roles[role] for role in ("op", "impl", "params", "metric") if role in self.roles)]


def _sort_columns(table: Table, figures: set[str], source: Source) -> _Parts:
    inputs = None if source.options.inputs is None else [table.require(name) for name in source.options.inputs]
    roles = find_roles(table, inputs or [])
    free = [column for column in table.columns if column not in [*roles.values(), *(inputs or [])]]
    primary = find_primary(free, source)
    free = [column for column in free if column not in primary]
    # With no other word on how a row ended, an `error` of `mismatch` is one.
    verdicts = find_verdicts(free) or find_verdicts(column for column in roles.values() if column.key == "error")
    free = [column for column in free if column not in verdicts]
    if inputs is None:
        inputs = find_inputs([column for column in free if column.title not in figures], roles, table)
    return _Parts(roles, primary, verdicts, inputs, [column for column in free if column not in inputs])


def _naming(head: Source) -> Naming:
    parts = _sort_columns(head.table, set(), head)
    return Naming([parts.roles[role] for role in _RUN_ROLES if role in parts.roles], parts.naming, len(parts.primary))


def read(source: Source) -> Iterator[Draft]:
    refuse_large_run(source, _naming)
    table, figures = _table(source)
    roles, primary, verdicts, inputs, others = parts = _sort_columns(table, figures, source)
    measured = primary + [c for c in others if c.numeric and c.filled and source.wants(c.title)]
    if ignored := [column.title for column in others if not column.numeric]:
        source.notes.warn(f"columns that were ignored: {', '.join(ignored)}")
    params = _titles([*inputs, roles["params"]] if "params" in roles else inputs) or "none"
    source.notes.warn(f"values are in {_titles(measured)}; parameters are {params} (see --inputs)")
    drafts = list(_drafts(table, roles, source))
    check_cases(zip(map(id, drafts), *(column.cells for column in parts.naming), strict=True), len(primary))
    rows = list(_cases(table, roles, inputs, read_verdicts(table, verdicts), source))
    by_impl = "impl" not in roles and len(primary) > 1 and any(looks_like_impl(column.title) for column in primary)
    for column in measured:
        name, unit = split_unit(column.title)
        impl = re.sub(r"_(time|latency)$", "", fold(name)) if by_impl and column in primary else None
        metric = None if [column] == primary or impl else name.lower()
        for case, draft, cell, samples in zip(rows, drafts, column.cells, _samples(column, table), strict=True):
            stated = split_quantity(cell)[1] or unit or (case.unit if column in primary else None)
            measurement = replace(case, samples=samples, unit=stated, metric=metric or case.metric)
            measurement.impl, measurement.status = impl or case.impl, failure(cell) or case.status
            draft.measurements.append(measurement)
    yield from {id(draft): draft for draft in drafts}.values()


def _titles(columns: list[Column]) -> str:
    return ", ".join(column.title for column in columns)


def _cases(
    table: Table, roles: dict[str, Column], inputs: list[Column], statuses: list[Status], source: Source
) -> Iterator[Measurement]:
    cells = {role: table.texts(roles.get(role)) for role in ROLES}
    impls = table.labels(roles.get("impl"))
    for row, (place, values) in enumerate(zip(table.places, table.parameters(inputs), strict=True)):
        op = cells["op"][row] if "op" in roles else source.op
        better = keyword(cells["better"][row])
        if not op:
            raise InputError(f"{place}: the benchmark has no name")
        if better not in DIRECTIONS:
            raise InputError(
                f"{place}: better is {quoted(cells['better'][row])}, not one of {', '.join(filter(None, DIRECTIONS))}; "
                "if the column is a parameter, name it with the others in --inputs"
            )
        params = {name: _nested(value, table) for name, value in values.items()}
        if more := _nested(cells["params"][row], table):
            params |= more if isinstance(more, dict) else {"params": more}
        impl = impls[row] or (take_impl(params) if isinstance(more, dict) else None)
        yield Measurement(
            op=op,
            samples=[],
            unit=cells["unit"][row],
            impl=impl,
            params=source.parameters(params),
            metric=cells["metric"][row],
            better=DIRECTIONS[better],
            status=statuses[row],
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
        bare = Column(column.title, ["" if failure(cell) else split_quantity(cell)[0] for cell in column.cells])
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
