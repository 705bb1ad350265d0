"""From measurements to results: settle units and directions, merge repeats, and account for what has no value."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from stridewatch.errors import InputError
from stridewatch.importers.drafts import Measurement
from stridewatch.importers.errors import quoted
from stridewatch.importers.names import impl_name, plain, shorten, sizes_apart
from stridewatch.importers.notes import Notes
from stridewatch.importers.options import Options, by_name
from stridewatch.patterns import spell
from stridewatch.schema.case import Case
from stridewatch.schema.run import MAX_SAMPLES, Result
from stridewatch.units import BYTES, TIME, Better, parse_unit

DEFAULT_IMPL = "default"
_SPARE = re.compile(r"free|avail|sav(ed|ing)|capacity|headroom", re.IGNORECASE)  # memory that is no cost
UNKNOWN_UNIT = "unknown"

ONLY_IMPORT = " (`stridewatch import` takes this flag; for `compare`, pass the file through `import --dry-run`)"


@dataclass
class _Series:
    case: Case
    unit: str
    better: Better | None
    shown: Measurement
    samples: list[float] = field(default_factory=list)


class ResultBuilder:
    """Builds one run's results. Its `warnings` stay with the run, since they bear on its verdict."""

    def __init__(self, options: Options, notes: Notes) -> None:
        self._options = options
        self._notes = notes
        self._series: dict[tuple[str, str], _Series] = {}
        self._doubts: set[str] = set()

    def add(self, measurement: Measurement) -> None:
        case = self._case(measurement)
        names = [case.op, case.impl, measurement.metric or ""]
        unit = self._unit(measurement, names)
        parsed = parse_unit(unit)
        key = (case.id, parsed.canonical)
        series = self._series.get(key)
        if series is None:
            series = self._series[key] = _Series(case, unit, self._direction(measurement, unit, names), measurement)
        samples = self._usable(measurement, parsed.canonical)
        if samples and series.samples:
            self._notes.count("repeats of a case, kept as further samples of it")
        if (samples or measurement.status != "ok") and not series.samples:
            series.shown = measurement
        factor = parsed.scale / parse_unit(series.unit).scale
        series.samples += [sample * factor for sample in samples]

    def results(self) -> list[Result]:
        """In an order of their own, so that the order of a file's rows and keys does not change the run."""
        return [self._result(series) for series in sorted(self._series.values(), key=_order)]

    def warnings(self) -> list[str]:
        return [doubt + ONLY_IMPORT for doubt in sorted(self._doubts)[:20]]

    def _case(self, measurement: Measurement) -> Case:
        op = shorten(measurement.op)
        if not op:
            raise InputError("a benchmark has no name")
        params = sizes_apart(measurement.params)
        if measurement.metric:
            params["measure" if "metric" in params else "metric"] = measurement.metric
        impl = impl_name(measurement.impl or "") or self._options.impl or DEFAULT_IMPL
        return Case(op=op, impl=impl, params=plain(params))

    def _unit(self, measurement: Measurement, names: list[str]) -> str:
        chosen = by_name(self._options.units, names) or self._options.units.get(None)
        if stated := shorten(measurement.unit or "", 255):
            if chosen and parse_unit(chosen) != parse_unit(stated):
                self._notes.count("rows that keep the unit which the file states, whatever --unit says")
            return stated.lower().rstrip(".") if parse_unit(stated).canonical == TIME else stated
        if chosen:
            return chosen
        subject, name = (f" for {quoted(measurement.metric)}", "NAME=") if measurement.metric else ("", "")
        if measurement.usual_unit:
            usual = measurement.usual_unit
            self._doubt(
                f"no unit is stated{subject}, so the format's usual {usual} is taken; else pass --unit {name}UNIT"
            )
            return usual
        self._doubt(f"no unit is stated{subject}: pass --unit {name}UNIT, such as ms or GB/s")
        return UNKNOWN_UNIT

    def _direction(self, measurement: Measurement, unit: str, names: list[str]) -> Better | None:
        """None where the unit tells."""
        if named := by_name(self._options.directions, [*names, unit]):
            return named
        if measurement.spread:
            self._notes.count("rows of spread (stddev, cv and the like), stored but not judged")
            return "neither"
        chosen = self._options.directions.get(None)
        if by_unit := parse_unit(unit).better:
            if (chosen or measurement.better or by_unit) != by_unit:
                self._notes.say(f"in {quoted(unit)} {by_unit} is better; to say otherwise, pass --better UNIT=WAY")
            return None
        if better := chosen or measurement.better:
            return better
        if parse_unit(unit).canonical == BYTES and not any(map(_SPARE.search, names)):
            return "lower"
        which = "with no unit" if unit == UNKNOWN_UNIT else f"in {quoted(unit)}"
        self._doubt(
            f"results {which} are stored but not judged, for want of a direction: pass --better lower or higher"
        )
        return "neither"

    def _doubt(self, doubt: str) -> None:
        self._doubts.add(doubt)
        self._notes.say(doubt)

    def _usable(self, measurement: Measurement, canonical: str) -> list[float]:
        if measurement.status != "ok":
            self._notes.count(f"rows with the status {measurement.status}, kept without a value")
            return []
        finite = [sample for sample in measurement.samples if math.isfinite(sample)]
        # Scripts write -1 for a time or a rate that they could not measure.
        is_time = canonical == TIME
        usable = [sample for sample in finite if sample >= 0] if is_time or canonical.endswith("/s") else finite
        self._notes.leave_out("values that are empty, NaN or infinite", max(len(measurement.samples), 1) - len(finite))
        self._notes.leave_out("negative times" if is_time else "negative rates", len(finite) - len(usable))
        if is_time and usable and not any(usable):
            self._notes.count("times of zero, kept as they are")
        return usable

    def _result(self, series: _Series) -> Result:
        shown = series.shown
        status = "skipped" if shown.status == "ok" and not series.samples else shown.status
        message = "the file has no usable value" if status != shown.status else shorten(shown.message or "")
        fields: dict[str, Any] = {
            "status": None if status == "ok" else status,
            "message": None if status == "ok" else message or None,
            "better": series.better,
            "samples": self._within_limit(series.samples) or None,
            "timer": shown.timer,
            "bytes": shown.bytes,
            "flops": shown.flops,
        }
        return Result(case=series.case, unit=series.unit, **{k: v for k, v in fields.items() if v is not None})

    def _within_limit(self, samples: list[float]) -> list[float]:
        if len(samples) <= MAX_SAMPLES:
            return samples
        kept = MAX_SAMPLES - 1
        self._notes.pass_over(f"samples past {kept:,} a result (even ranks are kept)", len(samples) - kept)
        ranked = sorted(range(len(samples)), key=samples.__getitem__)
        positions = (ranked[step * (len(samples) - 1) // (kept - 1)] for step in range(kept))
        return [samples[position] for position in sorted(positions)]


def _order(series: _Series) -> tuple[object, ...]:
    params = [(name, _natural(value)) for name, value in series.case.params.items()]
    return series.case.op, "metric" in series.case.params, params, series.case.impl, series.unit, series.case.id


def _natural(value: Any) -> tuple[object, ...]:
    if isinstance(value, list):
        return 1, [_natural(item) for item in value]
    return (0, value) if isinstance(value, int | float) else (2, spell(value))
