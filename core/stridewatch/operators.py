"""An operator: a computation, its reference, and the impls that are held to it."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from stridewatch.errors import InputError
from stridewatch.schema.base import MAX_NAME

REFERENCE = "torch"
DEVICES = ("cpu", "cuda")

Function = Callable[..., Any]
Tolerance = float | Sequence[float | None] | Mapping[int | str, float] | None

# Set while a suite's file loads, so that one operator's mistake is kept on it and the others still run.
KEEPING_MISTAKES = ContextVar("keeping_mistakes", default=False)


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
            `grad` is the incoming gradient.
        rtol, atol: Replace the tolerances that come from the dtype and the reference's own error: a number, a list
            with one for each output, or a dict by output's position or key, or by operand for its gradient.
        compare: Judges in place of closeness. Takes what the impl and the reference returned, then the arguments if it
            has room for them. Returns False or raises AssertionError for a wrong answer.
        bytes, flops: The work of one call: a number, or a function of the call's arguments.
        backward: Also measure the backward pass, under each layout of the incoming gradient and of the inputs.
        devices: Where this operator runs.
        on_request: Impls that run only when a filter asks for them by `impl=` or `id=`.
        timed: False checks the cases and times none.
        time_reference: False uses the reference for its answers alone.
        invent: False keeps to the values and sizes that `inputs` gives.
        same_strides: True calls an impl fragile if its outputs' strides are not the reference's.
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
    rtol: Tolerance = None
    atol: Tolerance = None
    compare: Function | None = None
    bytes: int | Callable[..., int] | None = None
    flops: int | Callable[..., int] | None = None
    backward: bool = False
    devices: Sequence[str] = DEVICES
    on_request: Sequence[str] = ()
    timed: bool = True
    time_reference: bool = True
    invent: bool = True
    same_strides: bool = False
    points: list[dict[str, Any]] = field(init=False, repr=False)
    mistake: str | None = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        if not _is_name(self.name):
            raise InputError(f"operator {self.name!r}: its name must be text")
        try:
            self._check_callables()
            self._check_options()
            object.__setattr__(self, "points", self._points())
        except InputError as error:
            if not KEEPING_MISTAKES.get():
                raise InputError(f"operator {self.name!r}: {error}") from None
            object.__setattr__(self, "mistake", str(error))

    @property
    def contenders(self) -> dict[str, Function]:
        """Every impl that gets results, with the reference first."""
        return {REFERENCE: self.reference, **self.impls} if self.time_reference else dict(self.impls)

    def unsupported_by(self, impl: str) -> Sequence[str]:
        if isinstance(self.unsupported, Mapping):
            return self.unsupported.get(impl, ())
        return () if impl == REFERENCE else self.unsupported

    def _check_callables(self) -> None:
        _require(callable(self.inputs), "`inputs` must be a function that returns the arguments")
        _require(callable(self.reference), "`reference` must be callable")
        _require(self.compare is None or callable(self.compare), "`compare` must be a function")
        _require(isinstance(self.impls, Mapping), "`impls` must be a dict of callables by name")
        for name, impl in self.impls.items():
            _require(_is_name(name), f"the impl name {name!r} must be text")
            _require(callable(impl), f"the impl {name!r} is not callable")
        _require(bool(self.contenders), "it has no impl to measure")

    def _check_options(self) -> None:
        for option in ("operands", "layouts", "mutates", "devices", "on_request"):
            _require(isinstance(getattr(self, option), list | tuple), f"`{option}` must be a list")
        declared = self.unsupported if isinstance(self.unsupported, Mapping) else {}
        for layouts in declared.values() if isinstance(self.unsupported, Mapping) else [self.unsupported]:
            _require(isinstance(layouts, list | tuple | set), "`unsupported` takes lists of layouts")
        for name in (*declared, *self.on_request):
            _require(name in self.contenders, f"it has no impl {name!r}")
        _require(set(self.devices) <= set(DEVICES), "`devices` takes `cpu` and `cuda`")
        for option, value in {"bytes": self.bytes, "flops": self.flops}.items():
            _require(callable(value) or _is_amount(value), f"`{option}` must be a number, zero or more")
        for option, given in {"rtol": self.rtol, "atol": self.atol}.items():
            each = (
                given.values() if isinstance(given, Mapping) else given if isinstance(given, list | tuple) else [given]
            )
            _require(all(map(_is_amount, each)), f"`{option}` must be a number, zero or more, or one for each output")

    def _points(self) -> list[dict[str, Any]]:
        if isinstance(self.params, Mapping):
            for name, values in self.params.items():
                listed = isinstance(values, Iterable) and not isinstance(values, str)
                _require(listed, f"the parameter {name!r} needs a list of values, such as [{values!r}]")
            points = [dict(zip(self.params, row, strict=True)) for row in itertools.product(*self.params.values())]
        else:
            listed = isinstance(self.params, list | tuple) and all(isinstance(row, Mapping) for row in self.params)
            _require(listed, "`params` must be a dict of lists, or a list of dicts")
            points = [dict(row) for row in self.params]
        _require(bool(points), "`params` gives no point: a list of values is empty")
        for name in {name for point in points for name in point}:
            _require(_is_name(name), f"the parameter name {name!r} must be text")
            _require(name != "layout", "the sweep sets the parameter `layout`; rename yours")
        return points


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise InputError(problem)


def _is_amount(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and 0 <= value < math.inf)


def _is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_NAME // 2 and "\x00" not in value
