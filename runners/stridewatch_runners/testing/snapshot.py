"""A call as it was made, on copies of its arguments, so that making it again touches nothing of the caller's."""

import copy
import dataclasses
import enum
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from stridewatch.operators import Function
from stridewatch_runners.measure.operands.functions import module_of, positional_names
from stridewatch_runners.testing.seeds import reseeded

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
        self._default_dtype = torch.get_default_dtype()
        self.mode: AbstractContextManager[object] = nullcontext()
        """What the call is made under, beside the caller's settings."""

    @cached_property
    def names(self) -> list[str]:
        """Of the positional arguments: the signature's, and then their positions."""
        given = self._signature()[: len(self.args)]
        return [*given, *(f"arg{position}" for position in range(len(given), len(self.args)))]

    def by_name(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(self.names, args, strict=True)) | dict(kwargs)

    def _signature(self) -> list[str]:
        owner = getattr(self.function, "__self__", None)
        if inspect.isclass(owner) and issubclass(owner, torch.autograd.Function):
            takes_context = owner.setup_context is torch.autograd.Function.setup_context
            return positional_names(owner.forward)[takes_context:]
        if isinstance(self.function, torch.nn.Module):
            return positional_names(self.function.forward)
        return positional_names(getattr(self.function, "_init_fn", self.function))

    def as_called(self, function: Function, ignored: tuple[type, ...] = ()) -> Function:
        """A function under the caller's settings, with None for each result of a type that is `ignored`."""

        def call(*args: Any, **kwargs: Any) -> Any:
            with self._settings(), self.mode:
                return _opened(function(*args, **kwargs), ignored)

        # Where the checker looks for a function's parameters.
        call.__self__ = module_of(function)  # type: ignore[attr-defined]
        return call

    @cached_property
    def unseeded(self) -> Function:
        """The function, with other seeds at each call in place of those that it or its module was given."""
        module = module_of(self.function)

        def call(*args: Any, **kwargs: Any) -> Any:
            for named in (kwargs, *map(vars, () if module is None else module.modules())):
                named.update({name: reseeded(name, value, self.device) for name, value in named.items()})
            positional = [reseeded(name, value, self.device) for name, value in zip(self.names, args, strict=True)]
            return self.function(*positional, **kwargs)

        call.__self__ = module  # type: ignore[attr-defined]
        return call

    @contextmanager
    def _settings(self) -> Iterator[None]:
        usual = torch.get_default_dtype()
        torch.set_default_dtype(self._default_dtype)
        try:
            with torch.set_grad_enabled(self.grad), torch.autocast(*self._autocast, cache_enabled=False):
                yield
        finally:
            torch.set_default_dtype(usual)


def name_of(function: Function) -> str:
    """A module or an autograd Function goes by its class."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", type(function).__name__)
    if owner is not None:
        kind = (owner if inspect.isclass(owner) else type(owner)).__name__
        return kind if name in ("apply", "forward") else f"{kind}.{name}"
    return str(getattr(getattr(function, "_init_fn", function), "__qualname__", name)).rpartition("<locals>.")[2][:200]


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def describe(value: Any, depth: int = 0) -> str:
    """What tells one call's argument from another's, but for its tensors' values. It is the same in every process."""
    if isinstance(value, torch.Tensor):
        if value.is_nested or torch.nn.parameter.is_lazy(value):
            return "a tensor with no shape"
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


def _opened(returned: Any, ignored: tuple[type, ...]) -> Any:
    """With the tensors of each object in its place, so that they are seen."""

    def opened(leaf: Any) -> Any:
        if isinstance(leaf, ignored):
            return None
        return leaf if isinstance(leaf, torch.Tensor) else _held_by(leaf, set()) or leaf

    return tree_map(opened, returned)


def _held_by(value: Any, seen: set[int]) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    if id(value) in seen or callable(value) or inspect.ismodule(value):
        return []
    seen.add(id(value))
    parts = getattr(value, "__dict__", {})
    if dataclasses.is_dataclass(value):
        parts = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return [tensor for leaf in tree_leaves(dict(parts)) for tensor in _held_by(leaf, seen)]
