"""Tensors and aten calls as Python source."""

import keyword
import math
import re
from collections.abc import Mapping
from typing import Any

import torch

from stridewatch_runners.sources.audit.aten import AtenCall, find_overload, op_name, overload_name

_TAKEN = ("torch", "output", "inf", "nan")


class Variable(str):
    """The name that stands for an operand."""


def variable(operand: str) -> Variable:
    name = re.sub(r"\W", "", operand)
    return Variable(f"{name}_" if keyword.iskeyword(name) or name in _TAKEN else name)


def spell_call(call: AtenCall, arguments: Mapping[str, Any]) -> str:
    """Positional for as long as the schema allows and no argument is left out."""
    words, positional = [], True
    for each in find_overload(call.name)._schema.arguments:
        positional = positional and each.name in arguments and not each.kwarg_only
        if each.name in arguments:
            value = spell(arguments[each.name])
            named = f"**{{{each.name!r}: {value}}}" if keyword.iskeyword(each.name) else f"{each.name}={value}"
            words.append(value if positional else named)
    return f"torch.ops.aten.{op_name(call.name)}.{overload_name(call.name)}({', '.join(words)})"


def spell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, torch.device):
        return f"torch.device({value.type!r})"
    if isinstance(value, complex):
        return f"complex({value.real}, {value.imag})"
    return str(value) if isinstance(value, Variable) else repr(value)


def spell_tensor(x: torch.Tensor, *, spare: int = 0, most: float = math.inf) -> str:
    """The tensor with its strides and its gaps, and `spare` elements after it. Past `most` elements they are random."""
    plain = x.is_contiguous() and not x.storage_offset() and not spare
    options = ("" if x.dtype == torch.float32 else f", dtype={x.dtype}") + (', device="cuda"' if x.is_cuda else "")
    if not x.numel():
        return f"torch.empty({list(x.shape)}{options})"
    stored = x.as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0).detach().cpu()
    length = x.numel() if plain else max(len(stored), x.numel()) + spare
    view = "" if plain else f".as_strided({list(x.shape)}, {list(x.stride())}, {x.storage_offset()})"
    if length > most:
        return _random(x, list(x.shape) if plain else [length], options) + view
    if plain:
        return f"torch.tensor({spell(_numbers(x.detach().cpu()))}{options})"
    filler = math.nan if x.is_floating_point() else stored[-1].item()
    return f"torch.tensor({spell(_numbers(stored) + [filler] * (length - len(stored)))}{options}){view}"


def _numbers(x: torch.Tensor) -> Any:
    """With no more digits than float32 needs."""
    if x.is_floating_point() and x.dtype != torch.float64:
        return x.float().numpy().astype(str).astype(float).tolist()
    return x.tolist()


def _random(x: torch.Tensor, shape: list[int], options: str) -> str:
    if x.is_complex():
        return f"torch.randn({shape}{options})"
    if not x.is_floating_point():
        return f"torch.randint({int(x.min())}, {int(x.max()) + 1}, {shape}{options})"
    finite = x.detach()[x.isfinite()].double()
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0, 1)
    return f"torch.empty({shape}{options}).uniform_({low:.4g}, {high:.4g})"
