"""Large, infinite and NaN values. Right kernels differ on these in small ways, so only plain harm counts."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import torch

from stridewatch_runners.measure.checking.boundaries import wrong_elements
from stridewatch_runners.measure.checking.expected import Expected, expect
from stridewatch_runners.measure.checking.tolerance import Target, rms
from stridewatch_runners.measure.operands.problem import Answer
from stridewatch_runners.measure.operands.tensors import Flaw, is_mask

_FLOATS = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
_MOST_OPERANDS = 3
# Past where exp overflows float32, and a square float16.
_LARGE = 256
_GROSS = 0.05

Values = Mapping[str, torch.Tensor]
Run = Callable[[Values], Answer]


def value_probes(usual: Expected) -> Iterator[tuple[str, Callable[[Run], list[Flaw]]]]:
    """Each probe's description, and the probe, which takes a way to call the impl."""
    floats = [name for name in usual.problem.inputs if (x := usual.values[name]).dtype in _FLOATS and x.numel() > 1]
    for name in sorted(floats, key=lambda name: -usual.values[name].numel())[:_MOST_OPERANDS]:
        x = usual.values[name]
        if is_mask(x):
            continue
        signed = bool(x.min() < 0)
        yield f"large values in `{name}`", partial(_large, usual, name, signed)
        if usual.problem.backward:
            continue
        if signed:
            yield f"a masked prefix of -inf in `{name}`", partial(_masked, usual, name)
        yield f"a NaN in `{name}`", partial(_vanishing, usual, name, math.nan)
        yield f"an infinity in `{name}`", partial(_vanishing, usual, name, math.inf)


def _large(usual: Expected, name: str, signed: bool, run: Run) -> list[Flaw]:
    x = usual.values[name]
    typical = rms(x.float().abs().nan_to_num(0, 0, 0))
    # A power of two adds no rounding and no ties.
    x = x * 2.0 ** max(round(math.log2(_LARGE / typical)), 0)
    if signed and x.dim() > 1 and len(x) > 1:
        # A running maximum that starts from zero loses a row that lies far below it.
        x[0] = -x[0].abs() - _LARGE
    return _harmed(usual, {**usual.values, name: x}, run)


def _masked(usual: Expected, name: str, run: Run) -> list[Flaw]:
    x = usual.values[name].clone()
    x[tuple(slice(max(3 * size // 4, 1)) for size in x.shape)] = -math.inf
    return _harmed(usual, {**usual.values, name: x}, run, x == -math.inf)


def _harmed(usual: Expected, values: Values, run: Run, mask: torch.Tensor | None = None) -> list[Flaw]:
    """Elements that are far off, or not finite, where the reference's are finite.

    With a `mask`, just those in which the reference absorbs it, as softmax does. A sum would only spread it.
    """
    wanted = {target.name: got.clone() for target, got in usual.pairs(usual.again(values))}
    suspects = {}
    for target, got in usual.pairs(run(values)):
        want = wanted[target.name]
        if not want.numel() or got.shape != want.shape or (usual.gradients and target in usual.outputs):
            continue
        got = got.to(want)
        if want.dtype in _FLOATS:
            suspect = _far_off(target, got, want)
        elif want.dtype in (torch.int8, torch.uint8) and mask is None:
            suspect = _unsaturated(got, want)
        else:
            continue
        if mask is not None and want.shape == target.native.shape:
            suspect &= (target.distance(want) > target.atol) | (mask if mask.shape == want.shape else False)
        if suspect.any():
            suspects[target.name] = got, suspect
    if suspects:
        expected = expect(usual.problem, values, usual)
        for target in expected.targets:
            if target.name in suspects and target.stable:
                got, suspect = suspects[target.name]
                wrong = wrong_elements(expected, target, got)
                if wrong is not None and (wrong := wrong & suspect & target.judgeable).any():
                    return [
                        Flaw(
                            "wrong_gradient" if usual.gradients else "wrong_output",
                            target.describe(got, wrong, poisoned=False),
                        )
                    ]
    return []


def _far_off(usual: Target, got: torch.Tensor, want: torch.Tensor) -> torch.Tensor:
    size = want.abs()
    finite = size < torch.finfo(want.dtype).max / 16
    scale = size.where(finite, 0).mean().float().clamp(min=usual.typical)
    return finite & ~((got - want).abs() <= max(_GROSS, 4 * usual.rtol) * (size + scale) + usual.atol)


def _unsaturated(got: torch.Tensor, want: torch.Tensor) -> torch.Tensor:
    """Where a quantiser wraps round, if the reference clamps."""
    limits, got, want = torch.iinfo(want.dtype), got.int(), want.int()
    clamped = (want <= limits.min + 1) | (want == limits.max)
    return clamped & ((got - want).abs() > 1) & (clamped.float().mean() > 0.25)


def _vanishing(usual: Expected, name: str, value: float, run: Run) -> list[Flaw]:
    """A NaN or infinity that leaves no trace in an output, although it reaches the reference's and matters to it."""

    def planted(value: float) -> Values:
        x = usual.values[name].clone()
        x[tuple(size // 2 for size in x.shape)] = value
        return {**usual.values, name: x}

    def floats(answer: Answer) -> dict[str, torch.Tensor]:
        return {target.name: got for target, got in usual.pairs(answer) if got.dtype in _FLOATS and target.finite}

    if not (clean := [output for output, got in floats(run(planted(value))).items() if got.isfinite().all()]):
        return []
    wanted = floats(usual.again(planted(value)))
    for output in clean:
        if output in wanted and not wanted[output].isfinite().all():
            # A reference that multiplies by a mask spreads a NaN from an element that it does not need.
            high = floats(usual.again(planted(_LARGE)))[output].clone()
            if not high.equal(floats(usual.again(planted(-_LARGE)))[output]):
                return [Flaw("wrong_output", f"{output} is all finite, and the reference's is not")]
    return []
