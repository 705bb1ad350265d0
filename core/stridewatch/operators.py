"""An operator: a computation, its reference, and the impls that are held to it."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stridewatch.errors import InputError
from stridewatch.schema.base import MAX_NAME

REFERENCE = "torch"
DEVICES = ("cpu", "cuda")

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Operator:
    """One entry of a suite. The runner moves its tensors to the device and sweeps their layouts.

    Attributes:
        inputs: Takes one point of `params` as keywords. Returns the arguments: a tuple, a dict or one tensor.
        reference: Gives the right answer, and is timed as the impl `torch`.
        impls: The callables under test, by name. One named `torch` is timed in the reference's place.
        params: Each parameter's values, to be crossed; or a list of points, each a dict.
        operands: Names for the positional arguments. By default, those of the reference's signature.
        layouts: Layout names to sweep, and dicts that fix a layout (or strides) for each operand that they name.
        unsupported: Layouts to skip, as `padded` or `index=expanded`: a list, or a list for each impl.
        mutates: Operands that an impl may write to, by name or position, beside those that the reference writes to.
        rtol, atol: Replace the tolerances that come from the dtype and the reference's own error.
        bytes, flops: The work of one call: a number, or a function of the call's arguments.
        backward: Also measure the backward pass, under each layout of its incoming gradient.
        devices: Where this operator runs.
        on_request: Impls that run only when a filter asks for them by `impl=` or `id=`.
        timed: False checks the cases and times none.
        time_reference: False uses the reference for its answers alone.
    """

    name: str = field(kw_only=False)
    inputs: Function
    reference: Function
    impls: Mapping[str, Function] = field(default_factory=dict)
    params: Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]] = field(default_factory=dict)
    operands: Sequence[str] = ()
    layouts: Sequence[str | Mapping[str, str | Sequence[int]]] = ("default",)
    unsupported: Sequence[str] | Mapping[str, Sequence[str]] = ()
    mutates: Sequence[str | int] = ()
    rtol: float | None = None
    atol: float | None = None
    bytes: int | Callable[..., int] | None = None
    flops: int | Callable[..., int] | None = None
    backward: bool = False
    devices: Sequence[str] = DEVICES
    on_request: Sequence[str] = ()
    timed: bool = True
    time_reference: bool = True
    points: list[dict[str, Any]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._require(_is_name(self.name), "its name must be text")
        self._check_callables()
        self._check_options()
        object.__setattr__(self, "points", self._points())

    @property
    def contenders(self) -> dict[str, Function]:
        """Every impl that gets results, with the reference first."""
        return {REFERENCE: self.reference, **self.impls} if self.time_reference else dict(self.impls)

    def unsupported_by(self, impl: str) -> Sequence[str]:
        if isinstance(self.unsupported, Mapping):
            return self.unsupported.get(impl, ())
        return () if impl == REFERENCE else self.unsupported

    def _check_callables(self) -> None:
        self._require(callable(self.inputs), "`inputs` must be a function that returns the arguments")
        self._require(callable(self.reference), "`reference` must be callable")
        self._require(isinstance(self.impls, Mapping), "`impls` must be a dict of callables by name")
        for name, impl in self.impls.items():
            self._require(_is_name(name), f"the impl name {name!r} must be text")
            self._require(callable(impl), f"the impl {name!r} is not callable")
        self._require(bool(self.contenders), "it has no impl to measure")

    def _check_options(self) -> None:
        for option in ("operands", "layouts", "mutates", "devices", "on_request"):
            self._require(isinstance(getattr(self, option), list | tuple), f"`{option}` must be a list")
        declared = self.unsupported if isinstance(self.unsupported, Mapping) else {}
        for layouts in declared.values() if isinstance(self.unsupported, Mapping) else [self.unsupported]:
            self._require(isinstance(layouts, list | tuple | set), "`unsupported` takes lists of layouts")
        for name in (*declared, *self.on_request):
            self._require(name in self.contenders, f"it has no impl {name!r}")
        self._require(set(self.devices) <= set(DEVICES), "`devices` takes `cpu` and `cuda`")
        for option in ("rtol", "atol", "bytes", "flops"):
            value = getattr(self, option)
            computed = option in ("bytes", "flops") and callable(value)
            amount = isinstance(value, int | float) and 0 <= value < math.inf
            self._require(value is None or computed or amount, f"`{option}` must be a number, zero or more")

    def _points(self) -> list[dict[str, Any]]:
        if isinstance(self.params, Mapping):
            for name, values in self.params.items():
                listed = isinstance(values, Iterable) and not isinstance(values, str)
                self._require(listed, f"the parameter {name!r} needs a list of values, such as [{values!r}]")
            points = [dict(zip(self.params, row, strict=True)) for row in itertools.product(*self.params.values())]
        else:
            listed = isinstance(self.params, list | tuple) and all(isinstance(row, Mapping) for row in self.params)
            self._require(listed, "`params` must be a dict of lists, or a list of dicts")
            points = [dict(row) for row in self.params]
        self._require(bool(points), "`params` gives no point: a list of values is empty")
        for name in {name for point in points for name in point}:
            self._require(_is_name(name), f"the parameter name {name!r} must be text")
            self._require(name != "layout", "the sweep sets the parameter `layout`; rename yours")
        return points

    def _require(self, holds: bool, problem: str) -> None:
        if not holds:
            raise InputError(f"operator {self.name!r}: {problem}")


def _is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_NAME // 2 and "\x00" not in value
