"""What an importer hands back: measurements as the file has them, before they are checked and merged."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from stridewatch.errors import InputError
from stridewatch.schema.run import MAX_RESULTS, Status
from stridewatch.units import Better


@dataclass
class Measurement:
    """NaN among `samples` stands for no value.

    `unit` is what the file states, and `usual_unit` the format's default, which `--unit` replaces. `better` is the
    direction to take where the unit does not tell. `metric` names any but the format's primary one. A
    `spread`, such as a standard deviation, is stored but never judged.
    """

    op: str
    samples: list[float]
    unit: str | None = None
    impl: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    metric: str | None = None
    usual_unit: str | None = None
    better: Better | None = None
    status: Status = "ok"
    message: str | None = None
    timer: str | None = None
    bytes: int | None = None
    flops: int | None = None
    spread: bool = False


@dataclass(frozen=True)
class NamedCommit:
    """A commit, as far as a file describes it."""

    sha: str
    time: datetime | None = None
    branch: str | None = None
    dirty: bool = False
    subject: str | None = None


@dataclass
class Draft:
    """One run. `covers` is how much of its suite the tool set out to run, so that the rest is not `missing`."""

    suite: str
    timer: str
    measurements: list[Measurement] = field(default_factory=list)
    device: str | None = None
    device_kind: str | None = None
    card: str | None = None
    environment: str | None = None
    commit: NamedCommit | None = None
    time: datetime | None = None
    software: dict[str, str | None] = field(default_factory=dict)
    covers: Literal["suite", "ops", "cases"] = "suite"


def check_cases(cases: Iterable[tuple[object, ...]], results_a_case: int = 1, spare: int = 0) -> None:
    """Refuse a run of too many results before the work of building them. A case's first item names its run."""
    seen, sizes = set(), Counter[object]()
    for case in cases:
        if case not in seen:
            seen.add(case)
            sizes[case[0]] += results_a_case
            if sizes[case[0]] > MAX_RESULTS + spare * results_a_case:
                raise InputError(f"one run has over {MAX_RESULTS:,} results, which is the limit")


def one_run(measurements: Iterable[Measurement]) -> list[Measurement]:
    """A run's measurements. If they are of too many cases, that is said before the rest are made."""
    rest = iter(measurements)
    kept = list(islice(rest, MAX_RESULTS))

    def all_of_them() -> Iterator[Measurement]:
        yield from kept[:]
        for measurement in rest:
            kept.append(measurement)
            yield measurement

    if len(kept) == MAX_RESULTS:
        check_cases((None, m.op, m.impl, m.metric, repr(m.params)) for m in all_of_them())
    return kept
