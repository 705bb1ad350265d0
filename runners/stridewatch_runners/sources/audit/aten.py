"""Aten operators by name: `sqrt`, `add.Tensor`, `add_.Scalar`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch._ops import OpOverload


@dataclass(frozen=True)
class AtenCall:
    """Calls an overload with the schema's names as keywords. With `public`, it returns only the outputs at those."""

    name: str
    public: tuple[int, ...] = ()

    def __call__(self, /, **arguments: Any) -> Any:
        returned = find_overload(self.name)(**arguments)
        # What a backward operator returns for a gradient that nobody asked for is left open.
        if isinstance(returned, tuple) and len(wanted := arguments.get("output_mask", ())) == len(returned):
            returned = tuple(output if asked else None for output, asked in zip(returned, wanted, strict=True))
        return tuple(returned[position] for position in self.public) if self.public else returned


def exists(name: str) -> bool:
    try:
        torch._C._dispatch_find_schema_or_throw(f"aten::{op_name(name)}", name.partition(".")[2])
    except RuntimeError:
        return False
    return True


@cache
def find_overload(name: str) -> OpOverload:
    found: OpOverload = getattr(getattr(torch.ops.aten, op_name(name)), overload_name(name))
    return found


def op_name(name: str) -> str:
    return name.partition(".")[0]


def overload_name(name: str) -> str:
    return name.partition(".")[2] or "default"


def family_name(name: str) -> str:
    """What the functional, in-place and `out=` forms of an operator share."""
    op = op_name(name)
    if not op.endswith("__"):
        return op.removesuffix("_")
    return re.sub(r"^__i(?=and|or|xor|[lr]shift)", "__", op)


def trusts_sizes(name: str) -> bool:
    """A backward operator that is told its input's sizes does not check them, so its operands must keep theirs."""
    told = exists(name) and any(each.name.endswith("sizes") for each in find_overload(name)._schema.arguments)
    return told and "backward" in name


def without_defaults(overload: OpOverload, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that a call must give, in the schema's order."""

    def is_default(each: torch.Argument) -> bool:
        value = arguments[each.name]
        return each.has_default_value() and type(value) is type(each.default_value) and value == each.default_value

    given = (each for each in overload._schema.arguments if each.name in arguments)
    return {each.name: arguments[each.name] for each in given if not is_default(each)}
