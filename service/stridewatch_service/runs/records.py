"""Results as plain records, which take a fraction of the time and memory of the schema's models.

The schema has the last word. A record takes no more than its model does, and whatever it refuses is put to the model.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from stridewatch.schema.base import MAX_NAME, MAX_TEXT
from stridewatch.schema.case import Case
from stridewatch.schema.run import MAX_SAMPLES, Status, check_measurable, series_unit, usual_direction
from stridewatch.units import Better
from stridewatch_service.runs.cases import case_hook

_Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
_Label = Annotated[str, Meta(min_length=1, max_length=255)]
_Text = Annotated[str, Meta(max_length=MAX_TEXT)]
_Number = Annotated[float, Meta(ge=-1e30, le=1e30)]
_Amount = Annotated[float, Meta(ge=0, le=1e30)]
_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Counts = Annotated[tuple[_Count, ...], Meta(max_length=64)]


class LaunchRecord(Struct, gc=False, forbid_unknown_fields=True):
    name: _Name
    time_us: _Amount
    kind: Literal["kernel", "memcpy", "memset"] = "kernel"
    layout_copy: bool = False


class OperandRecord(Struct, gc=False, forbid_unknown_fields=True, frozen=True):
    name: _Label
    dtype: _Label
    shape: _Counts
    strides: _Counts
    offset: _Count = 0
    layout: _Label = "contiguous"
    placement: _Label = "device"


class ResultRecord(Struct, gc=False, forbid_unknown_fields=True):
    case: Case
    status: Status = "ok"
    message: _Text | None = None
    cause: _Label | None = None
    unit: Annotated[str, Meta(max_length=255)] | None = None
    better: Better | None = None
    samples: Annotated[tuple[_Number, ...], Meta(max_length=MAX_SAMPLES)] = ()
    timer: _Label | None = None
    process: Annotated[int, Meta(ge=0, lt=2**16)] = 0
    bytes: _Count | None = None
    flops: _Count | None = None
    copy_us: _Amount | None = None
    host_us: _Amount | None = None
    host_syncs: _Count | None = None
    launches: Annotated[tuple[LaunchRecord, ...], Meta(max_length=1_000)] = ()
    operands: Annotated[tuple[OperandRecord, ...], Meta(max_length=100)] = ()
    warnings: Annotated[tuple[_Text, ...], Meta(max_length=20)] = ()
    reproduce: _Text | None = None

    @property
    def canonical_unit(self) -> str:
        return series_unit(self.unit)

    @property
    def direction(self) -> Better:
        return self.better or usual_direction(self.unit)


read_records = msgspec.json.Decoder(list[ResultRecord], dec_hook=case_hook).decode
_read_record = msgspec.json.Decoder(ResultRecord, dec_hook=case_hook).decode


def valid_record(spelled: bytes) -> ResultRecord | None:
    """None where the result is wrong, or only spelled in a way that takes the schema to tell."""
    if b"\\u0000" in spelled:
        return None
    try:
        record = _read_record(spelled)
        check_measurable(record.status, record.samples, record.unit, record.better)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    return record
