"""A live call's arguments: as a key that is quick to make, and as a calls file spells them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from stridewatch_runners.capture.inside.aten import Overload, base_type

# Kernels tell addresses apart by whether they are multiples of this.
_ALIGNMENT = 16
# Kernels have paths of their own for these, as for `pow(x, 2)` and `dropout(x, 0)`.
_SPECIAL = frozenset({-2, -1, -0.5, 0, 0.5, 1, 2, 3})


def amounts_of(op: Overload) -> dict[str, bool]:
    """For each argument, whether a number there is only computed with, as a learning rate is, and sets no size."""
    types = {argument.name: base_type(argument) for argument in op._schema.arguments}
    return {name: kind in ("Tensor", "number", "float") and "Tensor" in types.values() for name, kind in types.items()}


def key_of(value: Any, amount: bool) -> object:
    """What makes a call distinct. Amounts do not, or each step of an optimiser would be new."""
    kind = type(value)
    if kind is list:
        return tuple([key_of(item, amount) for item in value])
    if isinstance(value, torch.Tensor):
        try:
            return value.shape, value.stride(), value.dtype, value.storage_offset() % _ALIGNMENT, value.is_cpu
        except RuntimeError:
            return value.layout
    if amount:
        return (kind, value) if kind in (int, float) and value in _SPECIAL else kind
    return value if kind in (int, float, bool, str, torch.dtype, torch.device, torch.memory_format) else kind


def place_of(name: str, arguments: Mapping[str, Any]) -> str | None:
    """`cpu` or `cuda`. None for a copy between devices, and for a call on any other device, such as `meta`."""
    leaves = tree_leaves(list(arguments.values()))
    devices = {leaf.device.type for leaf in leaves if isinstance(leaf, torch.Tensor)}
    devices |= {leaf.type for leaf in leaves if isinstance(leaf, torch.device)}
    if devices - {"cpu", "cuda"} or (len(devices) > 1 and name in ("aten::_to_copy", "aten::copy_")):
        return None
    return "cuda" if "cuda" in devices else "cpu"


def spell(value: Any, place: str) -> Any:
    """Raises TypeError for what cannot be made again from its description, such as a sparse tensor."""
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or value.is_nested or value.is_quantized:
            raise TypeError
        return {
            "shape": list(map(int, value.shape)),
            "strides": list(map(int, value.stride())),
            "dtype": str(value.dtype).removeprefix("torch."),
            "offset": int(value.storage_offset()) % max(_ALIGNMENT // value.element_size(), 1),
            "host": value.device.type != place,
        }
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return {"torch": str(value).removeprefix("torch.")}
    if isinstance(value, torch.device):
        return {"torch": "device"}
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        return {"number": str(value)}
    if value is None or isinstance(value, torch.Generator):
        return None
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Sequence):
        return [spell(item, place) for item in value]
    raise TypeError
