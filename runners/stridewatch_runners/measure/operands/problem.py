"""One point of an operator: its seeded arguments, with the tensors among them named and replaceable."""

import copy
import inspect
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map

from stridewatch.errors import InputError
from stridewatch.operators import Function, Operator
from stridewatch_runners.cases.layouts.geometry import Spec
from stridewatch_runners.measure.operands.poison import Fences

GRADIENT = "grad"

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True)
class Arguments:
    """What `inputs` returns for a call that has both positional arguments and keywords."""

    args: Sequence[Any]
    kwargs: Mapping[str, Any]


class Problem:
    """In a backward problem the incoming gradients are operands too, and the outputs are the inputs' gradients."""

    def __init__(
        self, operator: Operator, made: Any, device: torch.device, backward: bool = False, seed: int = 0
    ) -> None:
        self.operator, self.device, self.backward, self.seed = operator, device, backward, seed
        if isinstance(made, Mapping):
            made = Arguments((), made)
        elif not isinstance(made, Arguments):
            made = Arguments(made if isinstance(made, tuple | list) else [made], {})
        self._positional = _names(operator, len(made.args))
        self._arguments = dict(zip(self._positional, made.args, strict=True)) | dict(made.kwargs)
        self._nested = {name for name, value in self._arguments.items() if _holds_tensors(value)}
        given = dict(self._operands())
        self._inputs = list(given)
        self.specs = {name: _spec(tensor) for name, tensor in given.items()}
        self.values = {name: tensor.detach().resolve_conj().resolve_neg().to(device) for name, tensor in given.items()}
        self.mutable = self._mutable()
        self.differentiable = [name for name, tensor in given.items() if tensor.requires_grad] or [
            name for name, spec in self.specs.items() if spec.floating
        ]
        self.gradients = self._add_gradients() if backward else []

    def bind(self, function: Function, tensors: Mapping[str, torch.Tensor]) -> Callable[[], Any]:
        """The call to check or time. For a backward problem, binding runs the forward pass."""
        if not self.backward:
            return self._forward(function, _fresh(tensors))
        leaves = self._leaves(tensors)
        outputs = _tracked(self._forward(function, leaves)())
        if len(outputs) != len(self.gradients):
            raise RuntimeError(f"{len(outputs)} of its outputs have a gradient, and {len(self.gradients)} should")
        wanted, incoming = [leaves[name] for name in self.differentiable], [leaves[name] for name in self.gradients]
        return partial(torch.autograd.grad, outputs, wanted, incoming, materialize_grads=True)

    def resized(self, sizes: Mapping[int, int]) -> Self:
        """The same problem with each dim whose length is a key cut to that key's value."""
        if not sizes:
            return self
        twin = copy.copy(self)
        twin.values, twin.specs = {}, {}
        for name in self._inputs:
            twin.values[name] = self.values[name][tuple(slice(sizes.get(n)) for n in self.values[name].shape)]
            twin.specs[name] = replace(self.specs[name], shape=tuple(twin.values[name].shape))
        twin.gradients = twin._add_gradients() if self.backward else []
        return twin

    def amount(self, declared: int | Callable[..., int] | None) -> int | None:
        """The suite's count of bytes or FLOPs, which describes the forward pass."""
        if declared is None or self.backward:
            return None
        return int(self._forward(declared, self.values)() if callable(declared) else declared)

    def output_names(self, count: int) -> list[str]:
        if self.backward:
            return [f"the gradient of `{name}`" for name in self.differentiable]
        return ["the output"] if count == 1 else [f"output {position}" for position in range(count)]

    def synchronize(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)

    def _forward(self, function: Function, tensors: Mapping[str, torch.Tensor]) -> Callable[[], Any]:
        replacements = (tensors[name] for name in self._inputs)

        def substitute(leaf: Any) -> Any:
            if _is_operand(leaf):
                return next(replacements)
            return leaf.to(self.device) if isinstance(leaf, torch.Tensor) else leaf

        arguments = {
            name: tree_map(substitute, value) if name in self._nested else substitute(value)
            for name, value in self._arguments.items()
        }
        positional = [arguments.pop(name) for name in self._positional]
        return partial(function, *positional, **arguments)

    def _leaves(self, tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        return {name: tensor.detach().requires_grad_(name in self.differentiable) for name, tensor in tensors.items()}

    def _operands(self) -> Iterator[tuple[str, torch.Tensor]]:
        for name, value in self._arguments.items():
            if _is_operand(value):
                yield name, value
            else:
                inner = filter(_is_operand, tree_leaves(value))
                yield from ((f"{name}.{position}", tensor) for position, tensor in enumerate(inner))

    def _mutable(self) -> set[str]:
        by_position = dict(enumerate(self._arguments))
        mutable: set[str] = set()
        for entry in self.operator.mutates:
            name = by_position.get(entry) if isinstance(entry, int) else entry
            matching = {operand for operand in self._inputs if name in (operand, operand.rpartition(".")[0])}
            if not matching and name not in self._arguments:
                raise InputError(f"`mutates` names {entry!r}, but the operands are {', '.join(self._inputs)}")
            mutable |= matching
        return mutable

    def _add_gradients(self) -> list[str]:
        copies = {name: tensor.clone() for name, tensor in self.values.items()}
        outputs = _tracked(self._forward(self.operator.reference, self._leaves(copies))())
        if not outputs:
            raise InputError("`backward` is set, but the reference returns nothing that has a gradient")
        stem = GRADIENT if GRADIENT not in self.values else f"incoming_{GRADIENT}"
        names = [stem] if len(outputs) == 1 else [f"{stem}.{position}" for position in range(len(outputs))]
        torch.manual_seed(self.seed + 1)
        for name, output in zip(names, outputs, strict=True):
            self.values[name] = torch.randn(output.shape, dtype=output.dtype, device=self.device)
            self.specs[name] = _spec(self.values[name])
        return names


def make_problem(
    operator: Operator, params: Mapping[str, Any], device: torch.device, backward: bool = False, seed: int = 0
) -> Problem:
    def seeded() -> Any:
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        return operator.inputs(**params)

    try:
        # Straight on the device, which is far quicker, and with any `torch.empty` poisoned.
        with device, Fences():
            made = seeded()
    except (RuntimeError, TypeError):
        made = seeded()
    return Problem(operator, made, device, backward, seed)


def results_of(returned: Any) -> list[torch.Tensor]:
    """The tensors, arrays and numbers in what a call returned."""
    results = []
    for leaf in tree_leaves(returned):
        if isinstance(leaf, torch.Tensor):
            results.append(leaf.detach().to_dense().resolve_conj().resolve_neg())
        elif isinstance(leaf, int | float | complex | np.ndarray | np.number):
            results.append(torch.from_numpy(np.array(leaf)))
    return results


def _tracked(returned: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(returned) if isinstance(leaf, torch.Tensor) and leaf.requires_grad]


def _fresh(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """New handles on the same memory, since an impl may reshape its arguments in place. One tensor stays one."""
    handles = {id(tensor): tensor.detach() for tensor in tensors.values()}
    return {name: handles[id(tensor)] for name, tensor in tensors.items()}


def _is_operand(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_quantized


def _holds_tensors(value: Any) -> bool:
    return not isinstance(value, torch.Tensor) and any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(value))


def _spec(tensor: torch.Tensor) -> Spec:
    return Spec(
        shape=tuple(tensor.shape),
        dtype=str(tensor.dtype).removeprefix("torch."),
        floating=tensor.is_floating_point() or tensor.is_complex(),
        strides=tensor.stride(),
        offset=int(tensor.storage_offset()),
    )


def _names(operator: Operator, count: int) -> list[str]:
    """Names for positional arguments. They enter case ids, so the reference's come before an impl's."""
    names: Sequence[str] = operator.operands
    if not names:
        signatures = (_positional(function) for function in (operator.reference, *operator.impls.values()))
        names = next((signature for signature in signatures if len(signature) >= count), ())
    names = [*names[:count], *(f"arg{position}" for position in range(len(names), count))]
    if len(set(names)) < count or not all(isinstance(name, str) and name.isidentifier() for name in names):
        raise InputError(f"`operands` must be distinct identifiers, not {list(names)}")
    return names


def _positional(function: Function) -> list[str]:
    if inspect.isbuiltin(function) or inspect.ismethoddescriptor(function):
        # torch's own functions have no signature, but torch keeps a stand-in for each that has.
        namesake = getattr(torch, function.__name__.removesuffix("_"), None)
        stand_ins = torch.overrides.get_testing_overrides()
        function = stand_ins.get(function) or stand_ins.get(namesake or function) or function
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [parameter.name for parameter in parameters if parameter.kind in _POSITIONAL]
