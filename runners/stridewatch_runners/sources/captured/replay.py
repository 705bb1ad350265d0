"""One call of a calls file, made again. The file may be a stranger's, so nothing in it is trusted."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from stridewatch.errors import InputError, about
from stridewatch.schema.calls import MAX_CALL_BYTES, Capture, CapturedCall, Constant, Spelled, Tensor
from stridewatch_runners.capture.inside.aten import Overload, Role, overloads, role_of
from stridewatch_runners.cases.layouts.geometry import Skipped
from stridewatch_runners.sources.bundle import bundle
from stridewatch_runners.sources.captured.values import Recipe, recipe_for

# The values, the operands as laid out, a record of those, and their contiguous copies.
_COPIES = 4


class Replay:
    """Raises InputError for a call that no capture would hold. One that this torch lacks is skipped when it is made."""

    def __init__(self, call: CapturedCall, device: torch.device, signed: bool = False) -> None:
        """With `signed`, floats may be negative or above 1 unless they are probabilities, which shows more faults."""
        self.call, self._device = call, device
        known = overloads(call.op)
        self.op: Overload | None = known.get(call.overload)
        if known and Role.COMPUTES not in map(role_of, [self.op] if self.op else known.values()):
            raise InputError(f"aten::{call.op} is refused: a calls file may name only kernels that compute on tensors")
        draws = self.op is not None and torch.Tag.nondeterministic_seeded in self.op.tags
        self._signed = signed and not (draws or "binary_cross_entropy" in call.op)
        self._recipes = {name: self._decode(value, name) for name, value in call.args.items()}
        self._hosted = {name for name, value in call.args.items() if isinstance(value, Tensor) and value.host}
        self._output_bytes = self._size_outputs()
        if self._output_bytes > MAX_CALL_BYTES:
            raise InputError(f"its result is too large: the limit for one call is {MAX_CALL_BYTES >> 30} GiB")

    @property
    def params(self) -> dict[str, Any]:
        largest = max(self.call.tensors, key=lambda tensor: tensor.bytes, default=None)
        return ({"shape": largest.shape, "dtype": largest.dtype} if largest else {}) | {"call": self.call.id}

    @property
    def written(self) -> list[str]:
        arguments = self.op._schema.arguments if self.op else []
        writes = (argument.name for argument in arguments if argument.alias_info and argument.alias_info.is_write)
        return [name for name in writes if name in self._recipes and name not in self._hosted]

    def arguments(self) -> dict[str, Any]:
        """By name, but for tensors that stay on the host."""
        if self.op is None:
            raise Skipped("replay", f"torch {torch.__version__} has no aten::{self.call.op}.{self.call.overload}")
        if (needed := _COPIES * self.call.bytes + self._output_bytes) > _room(self._device):
            raise Skipped("placement", f"there is no room for it: timing it takes {needed / 2**30:,.1f} GiB")
        return _made({name: self._recipes[name] for name in self._recipes if name not in self._hosted}, self._device)

    def function(self, /, **arguments: Any) -> Any:
        assert self.op is not None
        return self.op(**arguments, **self.on_host)

    def script(self) -> str:
        """Python that defines this call as the operator `call`."""
        arguments = "".join(f"    {name!r}: {_source(value)},\n" for name, value in self._recipes.items())
        return (
            f"{bundle(Recipe)}\nfrom math import inf, nan\n\n"
            f"call = stridewatch.Operator({self.call.op!r}, inputs=lambda **_: {{\n{arguments}}}, "
            f"reference=torch.ops.aten.{self.call.op}.{self.call.overload})\n"
        )

    @cached_property
    def on_host(self) -> dict[str, Any]:
        return _made({name: self._recipes[name] for name in self._hosted}, "cpu")

    def _decode(self, value: object, name: str, position: int = 0) -> Any:
        match value:
            case list():
                return [self._decode(item, name, position) for position, item in enumerate(value)]
            case Tensor():
                return recipe_for(value, self.call, name, position, self._signed)
            case Spelled():
                return complex(value.number) if "j" in value.number else float(value.number)
            case Constant(torch="device"):
                return self._device
            case Constant():
                if isinstance(found := vars(torch).get(value.torch), torch.dtype | torch.layout | torch.memory_format):
                    return found
                raise InputError(f"torch.{value.torch} is no dtype, layout or memory format")
        return value

    def _size_outputs(self) -> int:
        """The bytes of its results, where torch can tell without computing them."""
        if self.op is not None:
            with suppress(Exception), torch.device("meta"):
                shells = tree_map_only(Recipe, lambda r: torch.empty(r.shape, dtype=r.dtype), self._recipes)
                if any(argument.name == "device" for argument in self.op._schema.arguments):
                    shells["device"] = torch.device("meta")
                return sum(leaf.nbytes for leaf in tree_leaves(self.op(**shells)) if isinstance(leaf, torch.Tensor))
        return 0


def replays_of(capture: Capture, path: Path, device: torch.device, signed: bool = False) -> list[Replay]:
    replays = []
    for position, call in enumerate(capture.calls):
        with about(f"{path}: calls[{position}]"):
            replays.append(Replay(call, device, signed))
    return replays


def _made(recipes: dict[str, Any], device: torch.device | str) -> dict[str, Any]:
    made: dict[str, Any] = tree_map_only(Recipe, lambda recipe: recipe.make(device), recipes)
    return made


def _room(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else psutil.virtual_memory().available


def _source(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, Recipe):
        return f"{value!r}.make(torch.get_default_device())"
    return f"torch.{value!r}" if isinstance(value, torch.device) else repr(value)
