"""How far an output may lie from the reference's, and how one that lies further is described."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch

from stridewatch_runners.measure.operands.tensors import first_true, is_inexact

# Relative error that a right kernel stays under: a few roundings for the short types, and for the long ones
# a fast exponential or a plain running sum.
_RELATIVE = {torch.float64: 1e-11, torch.float32: 3e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
# A right kernel may err this many times more than the reference does at the same precision.
_OWN_ERROR = 8
# Past this share of the values' size, the reference at two precisions is no longer the same function.
_DISAGREEMENT = 0.25
# Repeated values can cancel, as in a variance. What is left is rounding, whose size goes by the usual values'.
_CANCELLED = 0.05


@dataclass(frozen=True)
class Allowance:
    """What is known of a call before its outputs are seen. `rtol` and `atol` are the suite's own."""

    input_dtypes: tuple[torch.dtype, ...] = ()
    largest_input: int = 1
    rtol: float | None = None
    atol: float | None = None


class Target:
    """One output as the reference gives it at the case's precision (`native`) and at a higher one (`precise`).

    An element is right when it is close to either.
    """

    def __init__(
        self,
        name: str,
        native: torch.Tensor,
        precise: torch.Tensor,
        allowance: Allowance,
        usual: "Target | None" = None,
    ) -> None:
        """`usual` is the same output for the suite's own values, where a layout has changed them."""
        self.name, self.native = name, native
        self.rtol, self.atol = allowance.rtol or 0.0, allowance.atol or 0.0
        self.typical = self.relative = 0.0
        self.cancelled = False
        if not is_inexact(native) or not native.numel():
            self._precise = precise
            self.finite = True
            self.stable = int((native != precise).sum()) <= _DISAGREEMENT * native.numel()
            return
        self._precise = self._widen(precise)
        size = self._precise.abs()
        largest = size.max()
        size.nan_to_num_(0, 0, 0)
        error = (self._precise - self._widen(native)).abs().nan_to_num_(0, 0, 0)
        info, sizes, errors = torch.finfo(native.dtype), _peak_and_rms(size), _peak_and_rms(error)
        own = error.sub_(size, alpha=info.eps / 2).clamp_(min=0).mul_(_OWN_ERROR)
        # Fetched together, since each wait for the device costs as much as a small case's arithmetic.
        top, peak, typical, usual_error, worst = torch.stack([largest, *sizes, errors[1], own.max()]).tolist()
        self.finite = math.isfinite(top)
        self.typical = max(typical, usual.typical if usual else 0)
        self.stable = usual_error <= _DISAGREEMENT * self.typical
        self.cancelled = usual is not None and typical < usual.typical * _CANCELLED
        relative = self.relative = _relative(native, allowance)
        if allowance.rtol is None:
            self.rtol = relative
        if allowance.atol is None:
            self.atol = relative * max(typical, peak / 8) + min(worst, typical / 2) + 2 * info.tiny * info.eps
            if usual and self.cancelled:
                self.atol = max(self.atol, usual.atol, min(32 * usual.atol, usual.typical / 8))
        if allowance.atol is None and self.stable and worst > typical / 2:
            self._slack = size.mul_(self.rtol).add_(self.atol).add_(_by_slice(own))

    @cached_property
    def _slack(self) -> torch.Tensor | None:
        """How far each element may lie. A kernel that gives the reference's very bits never needs it."""
        if not is_inexact(self.native) or not self.native.numel():
            return None
        return self._widen(self._precise).abs().nan_to_num_(0, 0, 0).mul_(self.rtol).add_(self.atol)

    def misfit(self, got: torch.Tensor) -> str | None:
        """What is wrong with an output's shape or dtype."""
        if got.shape != self.native.shape:
            return f"{self.name} has the shape {list(got.shape)} and should have {list(self.native.shape)}"
        if got.dtype != self.native.dtype and got.dim():
            return f"{self.name} is {got.dtype} and should be {self.native.dtype}".replace("torch.", "")
        return None

    def around(self, values: torch.Tensor) -> Self:
        """The same tolerances about other values."""
        twin = copy.copy(self)
        twin.native = twin._precise = values.to(self.native, copy=True)
        if self._slack is not None:
            twin._precise = self._widen(twin.native)
            twin._slack = self._slack + twin._precise.abs().nan_to_num_(0, 0, 0) * self.rtol
        return twin

    def like(self, native: torch.Tensor) -> Self:
        """The same `rtol` and `atol` about an output of any shape."""
        twin = copy.copy(self)
        twin.native, twin._precise = native, native.float() if native.itemsize == 1 and is_inexact(native) else native
        vars(twin).pop("_slack", None)
        return twin

    @property
    def judgeable(self) -> torch.Tensor:
        """The elements on which the two precisions roughly agree."""
        near = self.distance(self._precise) <= _DISAGREEMENT * (self._precise.abs() + self.typical)
        return near | (self._widen(self.native) == self._precise)

    def distance(self, got: torch.Tensor) -> torch.Tensor:
        return (self._widen(got.to(self.native.device)) - self._widen(self.native)).abs()

    def wrong(self, got: torch.Tensor) -> torch.Tensor | None:
        """Which elements of an output that fits are wrong, if any."""
        got = got.to(self.native.device)
        if got.dtype == self.native.dtype and torch.equal(got, self.native):
            return None
        if self._slack is not None:
            wide = got if got.element_size() > 1 else got.float()
            right = (self._precise - wide).abs() <= self._slack
            if bool(right.all()):
                return None
            right |= wide == self._precise
        elif self.rtol or self.atol:
            right = torch.isclose(got.double(), self._precise.double(), self.rtol, self.atol)
        else:
            right = got == self._precise
        wrong = ~(right | self._near_native(got))
        return wrong if bool(wrong.any()) else None

    def _near_native(self, got: torch.Tensor) -> torch.Tensor:
        if self._slack is None:
            return got == self.native
        return torch.isclose(self._widen(got), self._widen(self.native), self.rtol, self.atol, equal_nan=True)

    def describe(self, got: torch.Tensor, wrong: torch.Tensor, poisoned: bool = True) -> str:
        got, first = got.to(self.native.device), tuple(first_true(wrong))
        values = f"{_number(got[first])} and should be {_number(self._precise[first])}"
        if wrong.numel() == 1:
            return f"{self.name} is {values}"
        text = f"{int(wrong.sum()):,} of {wrong.numel():,} elements of {self.name} are wrong, within {_bounds(wrong)}"
        text += f"; the first, at {list(first)}, is {values}"
        if poisoned and self._slack is not None and (nans := int((wrong & self._widen(got).isnan()).sum())):
            text += f"; {nans:,} {'is' if nans == 1 else 'are'} NaN,"
            text += " the mark of an element never written or of a read outside an operand"
        return text

    def _widen(self, tensor: torch.Tensor) -> torch.Tensor:
        """Float32 is fine enough to hold the answer for anything but float64."""
        return tensor.to(self.native.dtype if self.native.element_size() >= 4 else torch.float32)


def _relative(native: torch.Tensor, allowance: Allowance) -> float:
    dtype = native.dtype.to_real()
    coarsest = max(
        [_RELATIVE.get(dtype, 2 * torch.finfo(dtype).eps), *(_RELATIVE.get(d, 0) for d in allowance.input_dtypes)]
    )
    # The error of a running sum grows with the root of its length. Short types are summed in float32.
    terms = allowance.largest_input / native.numel()
    summed = _RELATIVE.get(dtype, 0) if dtype == torch.float64 else _RELATIVE[torch.float32]
    return max(coarsest, summed * min(math.sqrt(terms) / 32, 32))


def _by_slice(errors: torch.Tensor) -> torch.Tensor:
    """Errors too large to allow everywhere, such as those of one row that many atomics hit, allowed in their slices."""
    dims = range(errors.dim())
    profiles = [errors.amax([other for other in dims if other != dim], keepdim=True) for dim in dims]
    return min(profiles, key=lambda profile: float((profile > 0).float().mean()), default=errors)


def rms(sizes: torch.Tensor) -> float:
    return float(_peak_and_rms(sizes)[1])


def _peak_and_rms(sizes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    peak = sizes.max()
    return peak, (sizes / peak.clamp(min=torch.finfo(sizes.dtype).tiny)).square_().mean().sqrt_() * peak


def _bounds(wrong: torch.Tensor) -> str:
    """The smallest slice that holds every wrong element."""
    spans = []
    for dim in range(wrong.dim()):
        hit = wrong.movedim(dim, 0).reshape(wrong.shape[dim], -1).any(1).nonzero()
        spans.append(f"{int(hit[0])}:{int(hit[-1]) + 1}")
    return f"[{', '.join(spans)}]"


def _number(element: torch.Tensor) -> str:
    value = element.item()
    return str(value) if isinstance(value, int) else f"{value:.7g}"
