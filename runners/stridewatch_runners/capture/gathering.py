"""Gathers what was seen, in any number of processes or in a trace, into one capture."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from stridewatch.errors import InputError
from stridewatch.schema.calls import MAX_CALLS, MAX_FILE_BYTES, Capture, CapturedCall, Setting
from stridewatch_runners.cases.case import plain_text


@dataclass(frozen=True)
class Sighting:
    """Calls of one kind. `call` has the `op`, `overload` and `args` of one that can be replayed."""

    name: str
    place: str
    counts: Mapping[str, int]
    time_us: float
    call: Mapping[str, Any] | None = None
    settings: tuple[Setting, ...] = ()


def gather(sightings: Iterable[Sighting]) -> Capture:
    """A program that computes on a GPU is judged by its time there. The dearest calls come first.

    Its settings are those under which it spent the most time.
    """
    seen = list(sightings)
    on_gpu = any(sighting.place == "cuda" for sighting in seen)
    calls: dict[str, CapturedCall] = {}
    others, under = defaultdict[str, float](float), defaultdict[tuple[Setting, ...], float](float)
    for sighting in seen:
        if on_gpu and sighting.place != "cuda":
            continue
        if (call := _replayable(sighting)) is None:
            others[_label(sighting.name)] += sighting.time_us
            continue
        under[sighting.settings] += sighting.time_us
        if (known := calls.setdefault(call.id, call)) is not call:
            known.counts = dict(Counter(known.counts) + Counter(call.counts))
            known.time_us = round(known.time_us + call.time_us, 3)
    kept, room = list[CapturedCall](), MAX_FILE_BYTES // 2
    for call in sorted(calls.values(), key=lambda call: -call.time_us):
        room -= len(call.model_dump_json(exclude_defaults=True))
        if room > 0 and len(kept) < MAX_CALLS:
            kept.append(call)
        else:
            others["calls past the limit"] += call.time_us
    if not kept:
        raise InputError("no aten call that can be replayed was seen")
    dearest = {name: round(time_us, 3) for name, time_us in sorted(others.items(), key=lambda pair: -pair[1])}
    settings = list(max(under, key=under.__getitem__))
    return Capture(device="cuda" if on_gpu else "cpu", settings=settings, others_us=dearest, calls=kept)


def _replayable(sighting: Sighting) -> CapturedCall | None:
    if sighting.call is None:
        return None
    counts = {_label(line): count for line, count in sighting.counts.items()}
    try:
        return CapturedCall(**sighting.call, counts=counts, time_us=round(float(sighting.time_us), 3))
    except ValidationError:
        return None


def _label(text: str) -> str:
    return plain_text(text)[:255] or "unnamed"
