"""A call from what a trace says of it, which is no overload, no text, and no dtype for the tensors of a list."""

import math
from collections.abc import Callable
from typing import Any

import torch

from stridewatch_runners.capture.inside.arguments import amounts_of, key_of, spell
from stridewatch_runners.capture.inside.aten import Overload, base_type
from stridewatch_runners.capture.traces.events import Details

DTYPES = {
    "float": "float32",
    "double": "float64",
    "c10::Half": "float16",
    "c10::BFloat16": "bfloat16",
    "bool": "bool",
    "signed char": "int8",
    "unsigned char": "uint8",
    "short int": "int16",
    "short": "int16",
    "int": "int32",
    "long int": "int64",
    "long": "int64",
    "long long": "int64",
    "long unsigned int": "uint64",
    "unsigned long": "uint64",
    "c10::complex<c10::Half>": "complex32",
    "c10::complex<float>": "complex64",
    "c10::complex<double>": "complex128",
} | {f"c10::Float8_{kind}": f"float8_{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")}

# A trace has these as their numbers in C++.
_SCALAR_TYPES = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool"
_NUMBERED = {
    "ScalarType": dict(enumerate(_SCALAR_TYPES.split())) | {15: "bfloat16", 23: "float8_e5m2", 24: "float8_e4m3fn"},
    "Layout": {0: "strided"},
    "MemoryFormat": dict(enumerate(["contiguous_format", "preserve_format", "channels_last", "channels_last_3d"])),
}

DtypeOf = Callable[[list[int]], str]


class Unfit(Exception):
    """The trace's arguments are not this overload's, or too little of them was recorded."""


def arguments_for(op: Overload, details: Details, dtype_of: DtypeOf) -> dict[str, Any]:
    """As a calls file spells them."""
    schema, values = op._schema.arguments, details.values or [""] * len(details.types)
    try:
        columns = zip(schema, details.types, details.dims or [], details.strides or [], values, strict=True)
        return {
            argument.name: _argument(op._opname, argument, kind, dims, strides, text, dtype_of)
            for argument, kind, dims, strides, text in columns
        }
    except (ValueError, TypeError, LookupError):
        raise Unfit from None


def identity_of(op: Overload, args: dict[str, Any]) -> str:
    """The same for calls that a live capture would count as one."""
    amounts = amounts_of(op)

    def key(value: Any, amount: bool) -> object:
        if isinstance(value, list):
            return [key(item, amount) for item in value]
        return value if isinstance(value, dict) else key_of(value, amount)

    return repr((op, [key(value, amounts[name]) for name, value in args.items()]))


def _argument(op: str, argument: Any, kind: str, dims: Any, strides: Any, text: str, dtype_of: DtypeOf) -> Any:
    wanted, listed = base_type(argument), "List" in str(argument.real_type)
    if wanted == "Tensor" and not listed and kind in DTYPES:
        return _tensor(dims, strides, DTYPES[kind]) | {"host": not dims and _lay_on_host(op, argument, DTYPES[kind])}
    if wanted == "Tensor" and not (listed or kind or argument.alias_info) and "backward" in op:
        # What the forward call did not make, such as an attention's bias, is undefined even where no `?` allows it.
        return None
    if wanted == "Tensor" and listed and kind == "TensorList" and dims:
        return [_tensor(shape, steps, dtype_of(shape)) for shape, steps in zip(dims, strides, strict=True)]
    if wanted != "Tensor" and text and kind == ("ScalarList" if listed else "Scalar"):
        items = [_scalar(item.strip(), wanted) for item in text.strip("[]").split(",") if item.strip()]
        return items if listed else items[0]
    if kind == "" and wanted == "Device":
        return {"torch": "device"}
    if kind == "" and isinstance(argument.type, torch.OptionalType):
        return None
    if kind == "" and wanted == "str" and argument.has_default_value():
        return argument.default_value
    raise Unfit


def _tensor(shape: list[int], strides: list[int], dtype: str) -> dict[str, Any]:
    return {"shape": shape, "strides": strides, "dtype": dtype}


def _lay_on_host(op: str, argument: Any, dtype: str) -> bool:
    """Of a tensor with no dims. torch wraps a Python number so, and keeps an attention's seed so, but for cuDNN's."""
    return dtype in ("float64", "int64") and not argument.alias_info and "cudnn" not in op


def _scalar(text: str, wanted: str) -> Any:
    if text in ("True", "False") or wanted == "bool":
        if wanted not in ("bool", "number"):
            raise Unfit
        return {"True": True, "False": False}[text]
    if wanted in _NUMBERED:
        return {"torch": _NUMBERED[wanted][int(text)]}
    if wanted == "int" or (wanted == "number" and text.lstrip("-").isdigit()):
        return int(text)
    return number if math.isfinite(number := float(text)) else spell(number, "cpu")
