"""burn-bench's records, of Burn and CubeCL. It writes a file a record, so a run covers its own cases alone."""

from collections.abc import Iterator
from typing import Any

from pydantic import AliasPath, Field

from stridewatch.importers.decoding.numbers import Figure
from stridewatch.importers.drafts import Draft, Measurement, NamedCommit
from stridewatch.importers.source import Record, Source


class _Duration(Record):
    secs: Figure
    nanos: Figure


class _Record(Record):
    name: str
    backend: str | None = None
    feature: str | None = None
    device: str | None = None
    options: str | None = None
    shapes: list[list[int]] | None = None
    median: Figure | None = None
    durations: list[_Duration] | None = Field(None, alias="rawDurations")
    commit: str | None = Field(None, alias="gitHash")
    version: str | None = Field(None, alias="burnVersion")
    cpus: list[str] = Field([], validation_alias=AliasPath("systemInfo", "cpus"))
    gpus: list[str] = Field([], validation_alias=AliasPath("systemInfo", "gpus"))
    timestamp: str | None = None
    flops: int | None = None
    bytes: int | None = None


def recognises(source: Source) -> bool:
    return "rawDurations" in source.first or {"gitHash", "numSamples"} <= source.first.keys()


def read(source: Source) -> Iterator[Draft]:
    drafts: dict[tuple[str | None, ...], Draft] = {}
    for record in map(_Record.model_validate, source.objects):
        device = _device(record)
        draft = drafts.setdefault(
            (record.commit, record.version, device),
            Draft(
                suite="burn-bench",
                timer="burn-bench",
                device=device,
                commit=NamedCommit(record.commit or ""),
                time=source.moment(record.timestamp),
                software={"burn": record.version},
                covers="cases",
            ),
        )
        draft.measurements.append(_measure(record))
    yield from drafts.values()


def _device(record: _Record) -> str | None:
    """`Cuda(0)` names no model. The machine's hardware does, where it is of one model."""
    models = set(record.cpus if "cpu" in (record.device or "").lower() else record.gpus)
    hardware = {model for model in models if "llvmpipe" not in model}
    return hardware.pop() if len(hardware) == 1 else None


def _measure(record: _Record) -> Measurement:
    samples = [duration.secs * 1e6 + duration.nanos / 1e3 for duration in record.durations or []]
    if not samples and record.median is not None:
        samples = [record.median]
    params: dict[str, Any] = {"shapes": record.shapes, "options": record.options, "feature": record.feature}
    if _device(record) is None:
        params["device"] = record.device
    params = {name: value for name, value in params.items() if value}
    return Measurement(record.name, samples, "us", record.backend, params, flops=record.flops, bytes=record.bytes)
