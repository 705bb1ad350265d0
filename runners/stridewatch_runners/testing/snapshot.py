"""A call as it was made, on copies of its arguments, so that making it again touches nothing of the caller's."""

import copy
import dataclasses
import enum
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from stridewatch.operators import Function
from stridewatch_runners.measure.operands.functions import module_of, positional_names

_DEEPEST = 6
_PLAIN = (bool, int, float, complex, str, slice, type(None), enum.Enum, torch.dtype, torch.device, torch.memory_format)


class _Detaching(TorchFunctionMode):
    """Lets `deepcopy` take tensors that are part of a graph. It keeps their strides, and what they share."""

    def __init__(self) -> None:
        super().__init__()
        self.bytes = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is not torch.Tensor.__deepcopy__:
            return func(*args, **(kwargs or {}))
        tensor, memo = args
        self.bytes += tensor.untyped_storage().nbytes() if tensor.layout == torch.strided else 0
        return copy.deepcopy(tensor.detach(), memo).requires_grad_(tensor.requires_grad)


class Snapshot:
    """A module, or a method's module, is copied too. Raises whatever copying an argument does."""

    def __init__(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any], grad: bool) -> None:
        with torch.inference_mode(False), _Detaching() as copying:
            module, self.args, self.kwargs = copy.deepcopy(
                (None if module_of(function) is None else function, args, kwargs)
            )
        self.function: Any = function if module_of(function) is None else module
        weights = _weights(function)
        tensors = [*tensors_in((self.args, self.kwargs)), *weights]
        self.bytes = copying.bytes + sum([weight.nbytes for weight in weights])
        self.device = next((tensor.device for tensor in tensors if tensor.is_cuda), torch.device("cpu"))
        self.grad = grad
        kind = self.device.type
        self._autocast = kind, torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)

    @property
    def names(self) -> list[str]:
        """Of the positional arguments, where the signature gives them."""
        owner = getattr(self.function, "__self__", None)
        if inspect.isclass(owner) and issubclass(owner, torch.autograd.Function):
            takes_context = owner.setup_context is torch.autograd.Function.setup_context
            return positional_names(owner.forward)[takes_context:]
        if isinstance(self.function, torch.nn.Module):
            return positional_names(self.function.forward)
        return positional_names(getattr(self.function, "_init_fn", self.function))

    def as_called(self, function: Function, integers: bool) -> Function:
        """A function under the caller's grad mode and autocast. Without `integers` it returns none of Python's."""

        def call(*args: Any, **kwargs: Any) -> Any:
            with torch.set_grad_enabled(self.grad), torch.autocast(*self._autocast, cache_enabled=False):
                return _opened(function(*args, **kwargs), integers)

        # Where the checker looks for a function's parameters.
        call.__self__ = module_of(function)  # type: ignore[attr-defined]
        return call


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def describe(value: Any, depth: int = 0) -> str:
    """What tells one call's argument from another's, but for its tensors' values. It is the same in every process."""
    if isinstance(value, torch.Tensor):
        text = f"{value.dtype}{list(value.shape)}{value.device.type}{value.requires_grad}"
        return text if value.layout != torch.strided or value.is_contiguous() else f"{text}{value.stride()}"
    if isinstance(value, _PLAIN):
        return repr(value)
    if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return str(getattr(value, "__qualname__", value.__name__))
    parts: Any = getattr(value, "__dict__", {})
    if isinstance(value, Mapping | list | tuple):
        parts = value if isinstance(value, Mapping) else dict(enumerate(value))
    inner = [f"{describe(key)}={describe(part, depth + 1)}" for key, part in parts.items()] if depth < _DEEPEST else []
    return f"{type(value).__name__}({','.join(inner)})"


def _weights(function: Function) -> list[torch.Tensor]:
    module = module_of(function)
    return [] if module is None else list(module.parameters())


def _opened(returned: Any, integers: bool) -> Any:
    """With each dataclass as a dict, so that the tensors in it are seen."""

    def opened(leaf: Any) -> Any:
        if dataclasses.is_dataclass(leaf):
            with suppress(TypeError):
                return _opened(dict(vars(leaf)), integers)
        return None if isinstance(leaf, int) and not integers else leaf

    return tree_map(opened, returned)
