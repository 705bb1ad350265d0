"""Makes up the values of a captured call's tensors. Indices stay within the bounds that the call's shapes set."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from stridewatch.schema.calls import CapturedCall, Tensor
from stridewatch_runners.cases.layouts.geometry import Geometry

# Fit for a logarithm, a divisor and a probability alike.
_FLOATS = (0.05, 0.95)
_SIGNED_FLOATS = (-2.0, 2.0)
# Integers under these names are computed with. Under any other they may say where to read or write.
_DATA = {"self", "other", "input", "src", "source", "values", "tensors", "mat1", "mat2", "exponent", "sorted_sequence"}
_DATA_RANGE = (1, 8)
_SEQUENCES = {"cum_seq_q": "query", "cu_seqlens_q": "query", "cum_seq_k": "key", "cu_seqlens_k": "key"}
_ASCENDING = {"offsets", "offset2bag", "offs", *_SEQUENCES}
# A grouped product whose groups divide the inner dim needs each to begin at an aligned address.
_GROUP_ALIGNMENT = 16

Shapes = Mapping[str, list[int]]


@dataclass(frozen=True)
class Recipe:
    """A tensor of random values from `low` up to `high`. With a `step` they rise evenly to `high`, in its multiples.

    With a `total` the values share that sum evenly, as a mask does that picks so many places.
    """

    shape: list[int]
    strides: tuple[int, ...]
    offset: int
    dtype: torch.dtype
    low: float
    high: float
    step: int = 0
    total: int | None = None

    def make(self, device: torch.device | str) -> torch.Tensor:
        size, dtype = Geometry(self.strides, self.offset).extent(self.shape), self.dtype
        if dtype.is_floating_point or dtype.is_complex:
            drawn = torch.empty(size, dtype=dtype if dtype.itemsize > 1 else torch.float16, device=device)
            drawn.uniform_(self.low, self.high)
        elif dtype == torch.bool:
            drawn = torch.randint(2, [size], dtype=dtype, device=device)
        elif self.step:
            places = (torch.arange(size, device=device) - self.offset).clamp(0)
            drawn = int(self.low) + places * int(self.high - self.low) // max(size - self.offset - 1, 1)
            drawn -= drawn % self.step
        else:
            drawn = torch.randint(int(self.low), min(int(self.high), torch.iinfo(dtype).max), [size], device=device)
        made = drawn.to(dtype).as_strided(self.shape, self.strides, self.offset)
        if self.total is not None and made.numel():
            distinct = made[tuple(slice(None if stride else 1) for stride in self.strides)]
            order = torch.randperm(distinct.numel(), device=device).view(distinct.shape)
            each, spare = divmod(self.total * distinct.numel() // made.numel(), distinct.numel())
            distinct.copy_(each + (order < spare))
        return made


def recipe_for(tensor: Tensor, call: CapturedCall, name: str, position: int, signed: bool) -> Recipe:
    """`position` is the tensor's place in a list of them."""
    dtype: torch.dtype = getattr(torch, tensor.dtype)
    recipe = partial(Recipe, tensor.shape, tuple(tensor.strides), tensor.offset, dtype)
    if dtype.is_floating_point or dtype.is_complex:
        return recipe(*(_SIGNED_FLOATS if signed else _FLOATS))
    if dtype == torch.bool:
        return recipe(0, 2, total=_places_to_fill(call, name))
    if name in _DATA:
        return recipe(*_DATA_RANGE)
    shapes = {key: value.shape for key, value in call.args.items() if isinstance(value, Tensor)}
    with suppress(LookupError, TypeError, AttributeError, ArithmeticError):
        if name in _ASCENDING:
            return recipe(*_first_and_last(name, shapes), step=_alignment(name, shapes))
        if (total := _sum_of_lengths(call.args, name, shapes)) is not None:
            return recipe(0, 1, total=total)
        return recipe(0, max(_index_bound(call, name, position, shapes), 1))
    return recipe(0, 1)


def _first_and_last(name: str, shapes: Shapes) -> tuple[int, int]:
    """Of the places at which bags, groups or sequences begin or end. At zero they would leave the call no work."""
    count = shapes[name][0]
    if name == "offsets":
        return 0, shapes["indices"][0] * (count - 1) // count
    if name == "offset2bag":
        return 0, shapes["grad"][0] - 1
    if name == "offs":
        length = shapes["self"][0] if len(shapes["mat2"]) == 3 else shapes["mat2"][len(shapes["self"]) - 2]
        return length // count, length
    return 0, shapes[_SEQUENCES[name]][-3]


def _alignment(name: str, shapes: Shapes) -> int:
    return _GROUP_ALIGNMENT if name == "offs" and len(shapes["mat2"]) == 2 else 1


def _sum_of_lengths(args: Mapping[str, Any], name: str, shapes: Shapes) -> int | None:
    """Repeats and segments fill the size that the call gives. Each padded sequence is as long as it can be."""
    count = math.prod(shapes.get(name, []))
    match name:
        case "repeats":
            return int(args.get("output_size") or count)
        case "lengths" if "data" in shapes:
            return math.prod(shapes["data"][: len(shapes[name])])
        case "lengths":
            return count * shapes["input"][bool(args["batch_first"])]
        case "input_lengths":
            return count * shapes["log_probs"][0]
        case "target_lengths":
            return math.prod(shapes["targets"])
        case "pivots" | "LU_pivots":  # They count from one.
            return count
    return None


def _places_to_fill(call: CapturedCall, name: str) -> int | None:
    """How many places the mask of `x[mask] = values` or of `masked_scatter` picks, where its values tell."""
    match name, call.args:
        case "mask", {"self": Tensor() as x, "mask": Tensor() as mask, "source": Tensor() as source}:
            return math.prod(source.shape) * math.prod(mask.shape) // max(math.prod(x.shape), 1)
        case "indices", {"self": Tensor() as x, "indices": [*before, Tensor() as mask], "values": Tensor() as values}:
            after = len(x.shape) - len(before) - len(mask.shape)
            if not any(before) and 0 <= after < len(values.shape) and values.shape[-1 - after] != 1:
                return values.shape[-1 - after]
    return None


def _index_bound(call: CapturedCall, name: str, position: int, shapes: Shapes) -> int:
    """Where no rule is known, only zero is safe."""
    args: Mapping[str, Any] = call.args
    if name == "target":
        return shapes["self"][min(1, len(shapes["self"]) - 1)]
    if name not in ("index", "indices", "maximum_indices"):
        return 1
    if "embedding" in call.op:
        return int(args["num_weights"] if "num_weights" in args else shapes["weight"][0])
    if "pool" in call.op:
        plane = args["output_size"] if "unpool" in call.op else shapes["self"][-3 if "3d" in call.op else -2 :]
        return int(math.prod(plane))
    if isinstance(args[name], list):
        return shapes["self"][sum(_dims_taken(index) for index in args[name][:position])]
    return shapes["self"][int(args["dim"])] if "dim" in args else math.prod(shapes["self"])


def _dims_taken(index: Tensor | None) -> int:
    return len(index.shape) if index and index.dtype in ("bool", "uint8") else 1
