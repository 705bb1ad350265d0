"""Bencher Metric Format: benchmarks, their measures and a value each. Units are set in Bencher, not in the file."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from stridewatch.importers.decoding.numbers import LARGEST, Figure
from stridewatch.importers.decoding.text import keyword
from stridewatch.importers.drafts import Draft, Measurement
from stridewatch.importers.formats.plain_table.nesting import is_nested_row
from stridewatch.importers.names import split_unit, take_impl
from stridewatch.importers.source import Record, Source, first_item

_BUILT_IN_UNITS = {"latency": "ns", "throughput": "op/s", "build_time": "s", "file_size": "B"}


class _Metric(Record):
    model_config = ConfigDict(extra="allow")

    value: Figure = math.nan

    @property
    def named_values(self) -> dict[str, float]:
        """Such as `p99`. The bounds describe the value."""
        others = (self.model_extra or {}).items()
        numbers = {
            name: float(value) for name, value in others if type(value) in (int, float) and abs(value) <= LARGEST
        }
        return {name: value for name, value in numbers.items() if not name.endswith(("_value", "_bound"))}


class _Variant(Record):
    parameters: dict[str, Any] | None = None
    measures: dict[str, _Metric]


def recognises(source: Source) -> bool:
    # A row of a plain table may hold `metrics` of the same shape as a benchmark's measures.
    return not is_nested_row(source.first) and any(
        "measures" in first_item(item) if isinstance(item, list) else "value" in first_item(item)
        for item in source.first.values()
    )


def read(source: Source) -> Iterator[Draft]:
    measurements = []
    for document in source.objects:
        listed = {
            name: item if isinstance(item, list) else [{"measures": item}]
            for name, item in document.items()
            if isinstance(item, list | dict)
        }
        source.notes.leave_out("keys that hold no measures", len(document) - len(listed))
        for name, variants in TypeAdapter(dict[str, list[_Variant]]).validate_python(listed).items():
            measurements += [measurement for variant in variants for measurement in _measure(name, variant, source)]
    yield Draft("bencher", "bencher", measurements)


def _measure(name: str, variant: _Variant, source: Source) -> Iterator[Measurement]:
    params = source.parameters(variant.parameters or {})
    impl = take_impl(params)
    for measure, metric in variant.measures.items():
        key = keyword(measure)
        stated = split_unit(measure)[1] or ("blocks" if key.endswith("blocks") else None)
        usual = _BUILT_IN_UNITS.get(key)
        measurement = Measurement(name, [metric.value], stated, impl, params, metric=key or measure, usual_unit=usual)
        has_value = "value" in metric.model_fields_set
        if has_value or not metric.named_values:
            yield measurement
        for statistic, value in metric.named_values.items():
            named = f"{measurement.metric}.{statistic}"
            if not has_value or source.wants(named):
                yield replace(measurement, samples=[value], metric=named)
