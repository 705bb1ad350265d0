"""Which operators a calls file may name. One rule serves the recorder, the reader of traces and the replay."""

import re
from enum import Enum, auto
from functools import cache
from typing import Any

import torch

Overload = Any

_PLAIN = {"Tensor", "int", "bool", "float", "number", "ScalarType", "Layout", "MemoryFormat", "Device", "Generator"}
# Text that picks one of a few methods. Any other may be a file's name, or something to print.
_CHOICES = {"UPLO", "activation", "algorithm", "approximate", "driver", "mode", "reduce", "rounding_mode", "side"}
# These only allocate or make a view, which their schemas do not show.
_UNMARKED = re.compile(r"(new_)?empty.*|_unsafe_view|unsafe_split.*|_efficientzerotensor|_?(resize|set)(_.*)?")


class Role(Enum):
    COMPUTES = auto()
    """An aten kernel that makes or writes tensors from tensors and plain settings. Only these are replayed."""
    COMPOSITE = auto()
    """It only calls other operators."""
    IDLE = auto()
    """It makes a view, allocates, or answers a question."""
    FOREIGN = auto()


@cache
def role_of(op: Overload) -> Role:
    if not isinstance(op, torch._ops.OpOverload):
        return Role.FOREIGN
    schema, name = op._schema, op._name
    if op.namespace in ("prim", "profiler") or not torch._C._dispatch_has_kernel(name):
        return Role.IDLE
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    if has_kernel(name, "CompositeImplicitAutograd") and not (has_kernel(name, "CPU") or has_kernel(name, "CUDA")):
        return Role.COMPOSITE
    if op.namespace != "aten":
        return Role.FOREIGN
    makes = schema.is_mutable or any(base_type(result) == "Tensor" for result in schema.returns)
    if not makes or op.is_view or torch.Tag.inplace_view in op.tags or _UNMARKED.fullmatch(op._opname):
        return Role.IDLE
    plain = all(base_type(argument) in _PLAIN or argument.name in _CHOICES for argument in schema.arguments)
    return Role.COMPUTES if plain else Role.FOREIGN


def overloads(name: str) -> dict[str, Overload]:
    """An aten operator's overloads by name. It has none if this torch does not know it."""
    names = [schema.overload_name or "default" for schema in torch._C._jit_get_schemas_for_operator(f"aten::{name}")]
    found = {overload: getattr(getattr(torch.ops.aten, name, None), overload, None) for overload in names}
    return {overload: op for overload, op in found.items() if isinstance(op, torch._ops.OpOverload)}


def base_type(argument: Any) -> str:
    """The type of a schema's argument, without any `Optional` or `List` around it."""
    return str(argument.real_type).rpartition("[")[2].rstrip("]")
