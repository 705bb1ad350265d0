"""github-action-benchmark's custom JSON: an array of names, values and units. Its direction is in the workflow."""

from collections.abc import Iterator

from pydantic import Field

from stridewatch.importers.decoding.numbers import Figure
from stridewatch.importers.drafts import Draft, Measurement, one_run
from stridewatch.importers.formats.plain_table.columns import DESCRIPTIVE_KEYS
from stridewatch.importers.source import Record, Source
from stridewatch.importers.verdicts import find_verdicts, refuse_bad_news
from stridewatch.units import Better

TIMER = "github-action-benchmark"

_KEYS = {"name", "value", "unit", "range", "extra", "bigger_is_better"}
_DIRECTIONS: dict[bool | None, Better] = {True: "higher", False: "lower"}


class Bench(Record):
    name: str
    value: Figure
    unit: str | None = None
    # Forks of the action give each entry its own direction.
    bigger_is_better: bool | None = Field(None, alias="biggerIsBetter")

    def measure(self, source: Source) -> Measurement:
        # The action's parser for Go leaves a line's further metrics in the unit, behind a tab.
        unit, *others = (self.unit or "").strip().split("\t")
        source.notes.leave_out("further metrics inside a unit's text", len(others))
        return Measurement(self.name, [self.value], unit, better=_DIRECTIONS.get(self.bigger_is_better))


class _File(Record):
    entries: list[Bench]


def recognises(source: Source) -> bool:
    """Further keys are the parameters of a plain table, where they tell entries apart or stand in JSON Lines."""
    if not (source.objects and {"name", "value"} <= source.first.keys()) or source.keys & DESCRIPTIVE_KEYS:
        return False
    distinct = len({str(entry.get("name")) for entry in source.objects}) == len(source.objects)
    return source.keys <= _KEYS or (distinct and not source.text.lstrip().startswith("{"))


def read(source: Source) -> Iterator[Draft]:
    entries = _File.model_validate({"entries": source.objects}).entries
    if others := sorted(source.keys - _KEYS):
        refuse_bad_news(source.table, find_verdicts(c for c in source.table.columns if c.key in others))
        source.notes.warn(f"keys that were ignored: {', '.join(others[:12])}; --format table reads them as parameters")
    yield Draft("custom", TIMER, one_run(entry.measure(source) for entry in entries))
