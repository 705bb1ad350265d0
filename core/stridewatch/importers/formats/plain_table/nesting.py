"""A plain table inside nested JSON: rows under a key such as `results`, and figures under one such as `metrics`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from stridewatch.importers.decoding.text import keyword
from stridewatch.importers.formats.plain_table.columns import ROLES, VALUE_KEYS, base_name
from stridewatch.importers.names import split_unit

Row = dict[str, Any]

_ROW_KEYS = ("results", "benchmarks", "measurements", "records", "rows", "data")
_FIGURE_KEYS = ("metrics", "stats", "statistics", "measurements", "timing", "timings", "result", "results")
_RUN_ROLES = ("commit", "commit_time", "date", "branch", "device")
# A wrapper's `status` or `message` is about the whole job, and not about each row.
_SHARED_ROLES = (*_RUN_ROLES, "op", "impl", "unit", "better", "suite", "environment")
_ROLE_OF = {key: role for role, keys in ROLES.items() for key in keys} | {"status": "status"}


@dataclass
class Flat:
    """`measured` are the columns that stood among a row's figures, and `ignored` the wrapper's keys that none took."""

    rows: list[Row] = field(default_factory=list)
    measured: set[str] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)
    not_objects: int = 0


def flatten(documents: list[Row], inputs: tuple[str, ...] = ()) -> Flat:
    flat = Flat()
    key = _rows_key(documents[0]) if documents else None
    wanted = {*map(keyword, inputs), *_varying(documents)} if key else set()
    for document in documents:
        listed = document.get(key) if key else None
        if not isinstance(listed, list):
            flat.rows.append(_with_figures(document, flat))
            continue
        rows = [_with_figures(row, flat) for row in listed if isinstance(row, dict)]
        flat.not_objects += len(listed) - len(rows)
        wrapper = {name: value for name, value in document.items() if name != key}
        shared = _shared(wrapper, rows, wanted, flat)
        params = next((value for name, value in wrapper.items() if _is_params(name, value)), None)
        flat.rows += [_with_params(shared | row, params) for row in rows]
    return flat


def is_nested_row(document: Row) -> bool:
    """Whether an object names one operator, and keeps its figures in an object of their own."""
    named = any(_role(name) == "op" and isinstance(value, str) for name, value in document.items())
    return named and any(_is_figures(name, value) for name, value in document.items())


def _role(name: str) -> str | None:
    return _ROLE_OF.get(keyword(name))


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _is_params(name: str, value: Any) -> bool:
    return _role(name) == "params" and isinstance(value, dict)


def _is_figures(name: str, value: Any) -> bool:
    return isinstance(value, dict) and (keyword(name) in _FIGURE_KEYS or base_name(name) in VALUE_KEYS)


def _rows_key(document: Row) -> str | None:
    lists = (name for name, value in document.items() if isinstance(value, list) and keyword(name) in _ROW_KEYS)
    return next((name for name in sorted(lists) if any(isinstance(item, dict) for item in document[name])), None)


def _varying(wrappers: list[Row]) -> set[str]:
    """The keys that tell one wrapper from another. Without them, different cases would be taken for repeats."""
    names = {name for wrapper in wrappers for name in wrapper if keyword(name) not in _ROW_KEYS and not _role(name)}
    varying = (name for name in names if len({repr(wrapper.get(name)) for wrapper in wrappers}) > 1)
    settings = (name for name in varying if not any(isinstance(w.get(name), dict | float) for w in wrappers))
    return {keyword(name) for name in settings if base_name(name) not in VALUE_KEYS}


def _shared(wrapper: Row, rows: list[Row], wanted: set[str], flat: Flat) -> Row:
    """What a wrapper says of all its rows, where they do not say it themselves."""
    said = {_role(name) for name in {name for row in rows for name in row}}
    shared: Row = {}
    for name, value in wrapper.items():
        if keyword(name) in wanted or (_is_scalar(value) and _role(name) in set(_SHARED_ROLES) - said):
            shared[name] = value
        elif isinstance(value, dict) and not _is_params(name, value):
            roles = set(_RUN_ROLES) - said
            facts = {k: v for k, v in value.items() if keyword(k) in wanted or (_is_scalar(v) and _role(k) in roles)}
            shared = facts | shared
            flat.ignored |= {f"{name}.{inner}" for inner in value.keys() - facts.keys()}
        elif not isinstance(value, dict):
            flat.ignored.add(name)
    return shared


def _with_params(row: Row, params: Row | None) -> Row:
    if not params:
        return row
    name = next((name for name in row if _role(name) == "params"), "params")
    own = row.get(name) or {}
    return row | {name: params | (own if isinstance(own, dict) else {name: own})}


def _with_figures(row: Row, flat: Flat) -> Row:
    plain = {name: value for name, value in row.items() if not _is_figures(name, value)}
    for name in sorted(row.keys() - plain.keys()):
        for title, value in _figures("" if keyword(name) in _FIGURE_KEYS else name, row[name]):
            free = f"{name}_{title}" if title in plain else title
            plain[free] = value
            flat.measured.add(free)
    return plain


def _figures(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """`latency: {median: 2, unit: ms}` and `latency_ms: {median: 2}` are both the column `latency_median (ms)`."""
    if not isinstance(value, dict):
        yield name, value
        return
    base, unit = split_unit(name)
    stated = next((key for key in value if name and _role(key) == "unit"), None)
    unit = value.get(stated) or unit
    for key, item in value.items():
        if key != stated:
            title = "_".join(filter(None, [base, None if base and key == "value" else key]))
            yield from _figures(f"{title} ({unit})" if unit and not split_unit(key)[1] else title, item)
