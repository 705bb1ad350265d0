"""What analysis reads of a run. The schema's models have all this, and so do the service's lighter records."""

from collections.abc import Sequence
from typing import Protocol

from stridewatch.schema.case import Case
from stridewatch.schema.run import Device, Source, Status
from stridewatch.schema.verdict import Kind
from stridewatch.units import Better


class LaunchLike(Protocol):
    name: str
    time_us: float
    layout_copy: bool

    @property
    def kind(self) -> str: ...


class OperandLike(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def strides(self) -> Sequence[int]: ...
    @property
    def placement(self) -> str: ...


class ResultLike(Protocol):
    status: Status
    message: str | None
    cause: str | None
    unit: str | None
    better: Better | None
    timer: str | None
    process: int
    bytes: int | None
    copy_us: float | None
    host_us: float | None
    host_syncs: int | None
    reproduce: str | None

    @property
    def case(self) -> Case: ...
    @property
    def samples(self) -> Sequence[float]: ...
    @property
    def launches(self) -> Sequence[LaunchLike]: ...
    @property
    def operands(self) -> Sequence[OperandLike]: ...
    @property
    def warnings(self) -> Sequence[str]: ...
    @property
    def canonical_unit(self) -> str: ...
    @property
    def direction(self) -> Better: ...


class RunLike(Protocol):
    device: Device
    timer: str
    filters: list[str]
    reference: str
    source: Source
    software: dict[str, str]
    copy_gbps: float | None
    warnings: list[str]

    @property
    def results(self) -> Sequence[ResultLike]: ...


class FindingLike(Protocol):
    kind: Kind

    @property
    def case(self) -> Case: ...
