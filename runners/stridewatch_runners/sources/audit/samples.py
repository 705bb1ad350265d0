"""A sample: the arguments of one call to an overload, as plain data that suits any device and float type."""

import copyreg
import math
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map

FLOAT = "float32"
Role = Literal["swept", "varied", "timed"]

# torch's own pickle of a memory format opens only in a program whose main module has the name `torch`.
copyreg.pickle(torch.memory_format, lambda value: (pkgutil.resolve_name, (str(value),)))


class Free(Enum):
    """Stands for a length that is chosen when the sample is built."""

    SIDE = "side"


@dataclass(frozen=True, eq=False)
class Stored:
    """A tensor with OpInfo's own values."""

    values: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def dtype(self) -> str:
        return self.values.dtype.name

    def build(self, side: int) -> torch.Tensor:
        return torch.tensor(self.values)


@dataclass(frozen=True)
class Drawn:
    """A tensor of random values from `low` to `high`. With no `high`, they index a dim of the free length."""

    shape: tuple[int | Free, ...]
    dtype: str
    low: float
    high: float | None

    def build(self, side: int) -> torch.Tensor:
        shape, dtype = [side if size is Free.SIDE else size for size in self.shape], getattr(torch, self.dtype)
        if self.high is None:
            # A Latin square, so that no index repeats along any dim.
            total = sum(torch.meshgrid([torch.arange(size) for size in shape], indexing="ij"), torch.tensor(0))
            return torch.randperm(side, dtype=dtype)[total % side]
        if not (dtype.is_floating_point or dtype.is_complex):
            return torch.randint(int(self.low), int(self.high) + 1, shape).to(dtype)
        if self.low < -1 and self.high > 1:
            return torch.randn(shape, dtype=dtype)
        return torch.rand(shape, dtype=dtype) * (self.high - self.low) + self.low


@dataclass(frozen=True, eq=False)
class Sample:
    """`public` holds the positions of the outputs that a user sees, where the others only serve the backward pass."""

    arguments: Mapping[str, Any]
    role: Role = "varied"
    public: tuple[int, ...] = ()
    differentiable: tuple[str, ...] = ()
    telling: bool = True
    """Its answer is finite, has several values and is not just its input, so that a wrong one would show."""
    multiplies: bool = False
    """Its work grows faster than its operands, as that of a matrix product does."""

    @property
    def tensors(self) -> list[Stored | Drawn]:
        return [leaf for leaf in tree_leaves(self.arguments) if isinstance(leaf, Stored | Drawn)]

    @property
    def dtype(self) -> str:
        """A float32 sample stands for every float type."""
        named = [str(value).removeprefix("torch.") for value in self.arguments.values() if type(value) is torch.dtype]
        dtypes = [tensor.dtype for tensor in self.tensors] or named
        return FLOAT if FLOAT in dtypes or not dtypes else dtypes[0]

    @property
    def shapes(self) -> list[tuple[Any, ...]]:
        """Those of its tensors, or the one that it asks for."""
        size = self.arguments.get("size")
        return [tensor.shape for tensor in self.tensors] or ([tuple(size)] if isinstance(size, list) else [])

    @property
    def rank(self) -> int:
        return max(map(len, self.shapes), default=0)

    def side_for(self, elements: int) -> int:
        """The free length at which its largest tensor has about so many elements."""
        sides = [
            (elements / math.prod(size for size in shape if size is not Free.SIDE)) ** (1 / shape.count(Free.SIDE))
            for shape in self.shapes
            if Free.SIDE in shape
        ]
        return max(round(min(sides, default=0)), 2)

    def build(self, dtype: str, device: torch.device, side: int = 0) -> dict[str, Any]:
        def built(leaf: Any) -> Any:
            if isinstance(leaf, Stored | Drawn):
                with device:
                    tensor = leaf.build(side)
                return tensor.to(getattr(torch, dtype)) if leaf.dtype == FLOAT == self.dtype else tensor
            if leaf is torch.float32 and self.dtype == FLOAT:
                return getattr(torch, dtype)
            return side if leaf is Free.SIDE else device if isinstance(leaf, torch.device) else leaf

        arguments: dict[str, Any] = tree_map(built, dict(self.arguments))
        return arguments

    def describe(self, side: int = 0) -> dict[str, Any]:
        """A case's parameters: the first tensor's shape, and in `args` all else that tells it from other samples."""

        def spell(value: Any) -> str:
            if isinstance(value, Stored | Drawn):
                kind = "" if value.dtype == self.dtype else value.dtype
                return f"{kind}({'x'.join(map(spell, value.shape))})"
            if isinstance(value, list | tuple):
                return f"[{','.join(map(spell, value))}]"
            return str(side) if value is Free.SIDE else f"{value:.6g}" if type(value) is float else str(value)

        first = next(iter(self.tensors), None)
        rest = {name: value for name, value in self.arguments.items() if first is None or value is not first}
        words = [f"{name}={spell(value)}" for name, value in rest.items() if name not in _PLACING and value is not None]
        shape = {"shape": [side if size is Free.SIDE else size for size in self.shapes[0]]} if self.shapes else {}
        return shape | ({"args": " ".join(words).replace("torch.", "")[:900]} if words else {})


_PLACING = ("device", "layout", "pin_memory")


@dataclass(frozen=True)
class Samples:
    """All that is known of an overload. With no sample, `lack` says why."""

    chosen: list[Sample] = field(default_factory=list)
    lack: str = ""


def stored(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments as plain data. Raises TypeError for what cannot be kept so, such as a sparse tensor."""

    def store(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            # A tensor that numpy has seen can no longer be resized, and this may be an `out` of a call under way.
            return Stored(leaf.detach().clone().numpy(force=True).copy())
        if not (leaf is None or isinstance(leaf, _PLAIN)):
            raise TypeError(f"a {type(leaf).__name__} is no plain data")
        return leaf

    return {name: tree_map(store, value) for name, value in arguments.items()}


_PLAIN = (int, float, complex, str, torch.dtype, torch.device, torch.layout, torch.memory_format)
