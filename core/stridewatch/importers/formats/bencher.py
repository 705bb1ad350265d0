"""Bencher Metric Format: benchmarks, their measures and a value each. Units are set in Bencher, not in the file."""

from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter

from stridewatch.importers.decoding.numbers import Figure
from stridewatch.importers.decoding.text import keyword
from stridewatch.importers.drafts import Draft, Measurement
from stridewatch.importers.names import split_unit, take_impl
from stridewatch.importers.source import Importer, Record, Source, first_item

_BUILT_IN_UNITS = {"latency": "ns", "throughput": "op/s", "build_time": "s", "file_size": "B"}


class _Metric(Record):
    value: Figure


class _Variant(Record):
    parameters: dict[str, Any] | None = None
    measures: dict[str, _Metric]


def _recognises(source: Source) -> bool:
    return any(
        "measures" in first_item(item) if isinstance(item, list) else "value" in first_item(item)
        for item in source.first.values()
    )


def _read(source: Source) -> Iterator[Draft]:
    measurements = []
    for document in source.objects:
        listed = {
            name: item if isinstance(item, list) else [{"measures": item}]
            for name, item in document.items()
            if isinstance(item, list | dict)
        }
        source.notes.leave_out("keys that hold no measures", len(document) - len(listed))
        for name, variants in TypeAdapter(dict[str, list[_Variant]]).validate_python(listed).items():
            measurements += [measurement for variant in variants for measurement in _measure(name, variant)]
    yield Draft("bencher", "bencher", measurements)


def _measure(name: str, variant: _Variant) -> Iterator[Measurement]:
    params = dict(variant.parameters or {})
    impl = take_impl(params)
    for measure, metric in variant.measures.items():
        key = keyword(measure)
        stated = split_unit(measure)[1] or ("blocks" if key.endswith("blocks") else None)
        usual = _BUILT_IN_UNITS.get(key)
        yield Measurement(name, [metric.value], stated, impl, params, metric=key or measure, usual_unit=usual)


IMPORTER = Importer("bencher-bmf", _recognises, _read)
