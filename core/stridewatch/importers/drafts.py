"""What an importer hands back: measurements as the file has them, before they are checked and merged."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from stridewatch.schema.run import Status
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
