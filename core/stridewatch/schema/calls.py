"""A calls file: the distinct aten calls of one program. It holds shapes and settings, and no tensor's values."""

import hashlib
import json
import math
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, StrictBool, StringConstraints, Tag, model_validator

from stridewatch.schema.base import Amount, Label, Request

MAX_CALLS = 20_000
MAX_CALL_BYTES = 2**36
MAX_FILE_BYTES = 2**26
MAX_LIST = 4_096

ITEM_BYTES = {
    name: size
    for size, names in {
        1: "bool uint8 int8 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu",
        2: "int16 uint16 float16 bfloat16",
        4: "int32 uint32 float32 complex32",
        8: "int64 uint64 float64 complex64",
        16: "complex128",
    }.items()
    for name in names.split()
}

Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$")]
Size = Annotated[int, Field(strict=True, ge=0, le=2**48)]
Setting = Literal["cudnn_benchmark", "tf32"]


class Tensor(Request):
    """Strides and offset count elements. A `host` tensor lay on the CPU in a call that ran on a GPU."""

    shape: list[Size] = Field(max_length=64)
    strides: list[Size] = Field(max_length=64)
    dtype: Word
    offset: Size = 0
    host: bool = False

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.dtype not in ITEM_BYTES:
            raise ValueError(f"there is no dtype {self.dtype}")
        if len(self.shape) != len(self.strides):
            raise ValueError("`shape` and `strides` differ in length")
        return self

    @property
    def bytes(self) -> int:
        """The room that it needs, on its own strides or on contiguous ones."""
        reach = sum(max(size - 1, 0) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        elements = math.prod(max(size, 1) for size in self.shape)
        return max(self.offset + reach + 1, elements) * ITEM_BYTES[self.dtype]

    @property
    def contiguous(self) -> bool:
        steps = [math.prod(self.shape[dim + 1 :]) for dim in range(len(self.shape))]
        pairs = zip(self.shape, self.strides, steps, strict=True)
        return 0 in self.shape or (not self.offset and all(size == 1 or a == b for size, a, b in pairs))


class Constant(Request):
    """One of torch's dtypes, layouts or memory formats, or `device` for the one that the call runs on."""

    torch: Word


class Spelled(Request):
    """A number that JSON has no form for: `-inf`, `nan` or `(1+2j)`."""

    number: Annotated[str, StringConstraints(max_length=100)]

    @model_validator(mode="after")
    def _a_number(self) -> Self:
        complex(self.number)
        return self


def _form(value: object) -> str:
    """Which kind of argument a value is meant for, so that a fault in it is reported once."""
    if isinstance(value, dict):
        return next((key for key in ("torch", "number") if key in value), "tensor")
    names: dict[type, str] = {Constant: "torch", Spelled: "number", Tensor: "tensor"}
    return names.get(type(value), type(value).__name__)


_Item = (
    Annotated[Tensor, Tag("tensor")]
    | Annotated[Constant, Tag("torch")]
    | Annotated[Spelled, Tag("number")]
    | Annotated[StrictBool, Tag("bool")]
    | Annotated[int, Field(ge=-(2**63), lt=2**64), Tag("int")]
    | Annotated[float, Field(allow_inf_nan=False), Tag("float")]
    | Annotated[str, StringConstraints(max_length=255, pattern=r"^[^\x00]*$"), Tag("str")]
    | Annotated[None, Tag("NoneType")]
)
Item = Annotated[_Item, Discriminator(_form)]
Argument = Annotated[_Item | Annotated[list[Item], Field(max_length=MAX_LIST), Tag("list")], Discriminator(_form)]


class CapturedCall(Request):
    op: Word = Field(description="The aten name, with no namespace or overload.")
    overload: Word = "default"
    args: dict[Word, Argument] = Field(max_length=64, description="By the names in the operator's schema.")
    counts: dict[Label, Size] = Field(min_length=1, description="How often it was made, by source line.")
    time_us: Amount = Field(0.0, description="What all those calls took in the program, roughly.")

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.bytes > MAX_CALL_BYTES:
            raise ValueError(f"its operands are too large: the limit for one call is {MAX_CALL_BYTES >> 30} GiB")
        return self

    @property
    def tensors(self) -> list[Tensor]:
        items = (item for value in self.args.values() for item in (value if isinstance(value, list) else [value]))
        return [item for item in items if isinstance(item, Tensor)]

    @property
    def bytes(self) -> int:
        return sum(tensor.bytes for tensor in self.tensors)

    @cached_property
    def id(self) -> str:
        """What tells it from other calls, wherever and however often it was made. Its cases' parameter `call`."""
        identity = json.dumps(self.model_dump(include={"op", "overload", "args"}), sort_keys=True)
        return hashlib.blake2b(identity.encode(), digest_size=6).hexdigest()


class Capture(Request):
    format: Literal[1] = 1
    device: Literal["cpu", "cuda"] = Field(description="Where the program computed.")
    settings: list[Setting] = Field([], description="What it had turned on that makes torch pick other kernels.")
    others_us: dict[Label, Amount] = Field(
        default_factory=dict, description="The time of what cannot be replayed, such as a custom operator, by name."
    )
    calls: list[CapturedCall] = Field(min_length=1, max_length=MAX_CALLS, fail_fast=True)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        seen: dict[str, int] = {}
        for position, call in enumerate(self.calls):
            if (first := seen.setdefault(call.id, position)) != position:
                raise ValueError(f"calls[{position}] repeats calls[{first}]; put all its counts in one call")
        return self

    @property
    def time_us(self) -> float:
        return sum(self.others_us.values()) + sum(call.time_us for call in self.calls)
