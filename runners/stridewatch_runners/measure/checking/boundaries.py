"""Elements at a rounding step, a tie or a pole, where the last bit of an input decides the reference's answer."""

import itertools
import math
from contextlib import suppress

import torch

from stridewatch_runners.measure.checking.expected import Expected
from stridewatch_runners.measure.checking.ties import OrderPromised, named_twice
from stridewatch_runners.measure.checking.tolerance import Target
from stridewatch_runners.measure.operands.poison import POISONS, Fences
from stridewatch_runners.measure.operands.tensors import bits, is_inexact, is_mask

_MOST_ROUNDS = 48
# Another order of float32 arithmetic moves a value by a few ulps. Short types compute in float32, and round once.
_ULPS = {torch.float64: 4, torch.float32: 4, torch.float16: 1, torch.bfloat16: 1}
# A kernel at a step may land this many times further away than the reference was seen to.
_REACH = 4


def wrong_elements(expected: Expected, target: Target, got: torch.Tensor) -> torch.Tensor | None:
    """Which elements are wrong for certain, if any. The reference is run again only once some look wrong."""
    if expected.random or (wrong := target.wrong(got)) is None:
        return None
    if "jumps" not in expected.learnt:
        expected.learnt["jumps"] = _Jumps(expected)
    jumps: _Jumps = expected.learnt["jumps"]
    if expected.random:
        return None
    if not jumps.order.seen and (twice := named_twice(expected.values.values(), target.native, got)) is not None:
        return twice if twice.any() else None
    at_first, distance = int(wrong.sum()), target.distance(got) if is_inexact(target.native) else None
    while True:
        jump = jumps.seen.get(target.name)
        if jump is not None:
            wrong &= jump == 0 if distance is None else ~(distance <= _REACH * jump) & jump.isfinite()
        if (beside := jumps.poles.get(target.name)) is not None:
            size = got.to(beside).abs()
            # A short type may overflow there, which is no worse than the NaN of a pole that has no sign.
            fits = size.isfinite() | target.native.isnan()
            wrong &= ~(fits & beside.isfinite() & (size * _REACH >= beside))
        # A round finds a quarter or more of the elements at a boundary. Slower progress shows that these are not.
        hopeless = jumps.rounds > 1 and int(wrong.sum()) > at_first * 0.9**jumps.rounds + 8
        if not wrong.any() or hopeless or jumps.rounds >= _MOST_ROUNDS:
            return wrong if wrong.any() else None
        jumps.nudge(expected)


class _Jumps:
    """How far each element of the reference's answer has left its tolerance when the inputs were nudged."""

    def __init__(self, expected: Expected) -> None:
        self.seen: dict[str, torch.Tensor] = {}
        # Where the answer is not finite and a nudge made it so, the least size that it then had.
        self.poles: dict[str, torch.Tensor] = {}
        self.rounds, self.order = 0, OrderPromised()
        self._generator = torch.Generator(expected.problem.device).manual_seed(0)
        # Invented values may be as large as a mask's.
        masks = {name for name, x in expected.problem.values.items() if x.dtype in _ULPS and is_mask(x)}
        self._smooth = [name for name, x in expected.values.items() if x.dtype in _ULPS and name not in masks]
        with suppress(Exception):
            self._repeat(expected)

    def _repeat(self, expected: Expected) -> None:
        """With no nudge at all, an element may change because nothing writes it, or by a generator of its own."""
        answers = []
        for poison in POISONS:
            with Fences(poison), self.order:
                answer = expected.again()
            answers.append([(target, got.clone()) for target, got in expected.pairs(answer)])
        for (target, first), (_, second) in zip(*answers, strict=True):
            unwritten = _poisoned(first, POISONS[0]) & _poisoned(second, POISONS[1])
            if unwritten.any():
                self.seen[target.name] = unwritten.float().masked_fill_(unwritten, math.inf)
            strays = target.wrong(second)
            expected.random |= strays is not None and bool((strays & ~unwritten).any())

    def nudge(self, expected: Expected) -> None:
        self.rounds = self.rounds + 1 if self._smooth else _MOST_ROUNDS
        with suppress(Exception):
            nudged = {name: self._nudged(expected.values[name]) for name in self._smooth}
            # No rounding comes between two operands and their comparison, so what is equal stays so.
            compares = all(target.native.dtype == torch.bool for target in expected.targets)
            for first, second in itertools.combinations(nudged, 2) if compares else ():
                if (a := expected.values[first]).shape == (b := expected.values[second]).shape and a.dtype == b.dtype:
                    nudged[second] = torch.where(a == b, nudged[first], nudged[second])
            for target, got in expected.pairs(expected.again({**expected.values, **nudged})):
                if not target.misfit(got) and (moved := target.wrong(got)) is not None:
                    jump = (target.distance(got).nan_to_num(0, 0, 0) if is_inexact(got) else moved.float()) * moved
                    self.seen[target.name] = torch.maximum(jump, self.seen.get(target.name, jump))
                    if got.is_floating_point() and not target.finite:
                        size = got.double().abs().masked_fill_(target.native.double().isfinite(), math.inf)
                        self.poles[target.name] = torch.fmin(size, self.poles.get(target.name, size))

    def _nudged(self, values: torch.Tensor) -> torch.Tensor:
        """Floats of one sign count up as their bits do."""
        whole, most = bits(values), _ULPS[values.dtype]
        steps = torch.empty_like(whole).random_(-most, most + 1, generator=self._generator)
        # A zero has no smaller neighbour of its own sign.
        nudged = (whole + torch.where(values == 0, steps.abs(), steps)).view(values.dtype)
        return torch.where(values.isfinite() & nudged.isfinite(), nudged, values)


def _poisoned(tensor: torch.Tensor, byte: int) -> torch.Tensor:
    return (tensor.reshape(-1, 1).contiguous().view(torch.uint8) == byte).all(1).view(tensor.shape)
