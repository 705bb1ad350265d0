"""Sweeps one call. With no reference it blames only a difference from the call's own answer on contiguous operands."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch

from stridewatch.errors import InputError
from stridewatch.operators import Function, Operator
from stridewatch.schema.run import Result
from stridewatch_runners.cases.case import Broken, Call, Group, Outcome
from stridewatch_runners.cases.layouts.registry import LAYOUTS
from stridewatch_runners.cases.plan import plan
from stridewatch_runners.cases.sweep import Arrangement
from stridewatch_runners.measure.measuring import measure
from stridewatch_runners.measure.operands.problem import Arguments
from stridewatch_runners.measure.session import Session
from stridewatch_runners.sources.suite import offered
from stridewatch_runners.testing.outcomes import FAILED, UNSWEPT
from stridewatch_runners.testing.rehearsal import rehearse
from stridewatch_runners.testing.seeds import ContiguousDraws, with_one_seed
from stridewatch_runners.testing.snapshot import Snapshot, tensors_in
from stridewatch_runners.testing.writes import kept_operands, says_in_place, with_results_of_its_own

_NO_ANSWER = "it has no one answer on contiguous operands: "
# An optimiser's step may take hundreds of tensors, whose pairs would take hours.
_MANY_TENSORS, _FIRST_OF_A_LIST = 12, 2


class Sweep:
    """Without `integers`, Python integers that the call returns are not compared: they may well tell of strides."""

    def __init__(
        self,
        snapshot: Snapshot,
        op: str,
        impl: str,
        params: Mapping[str, Any],
        reference: Function | None = None,
        integers: bool = True,
    ) -> None:
        self.snapshot, self._own = snapshot, reference is None
        self.whole = Group(call=Call(operator=0, point=0, op=op, params=dict(params)), impls=[impl])
        """The forward call on contiguous operands."""
        self._reference, self._ignored = reference, () if integers else (int,)
        self._many = len(tensors_in((snapshot.args, snapshot.kwargs))) > _MANY_TENSORS
        self._kept: list[str] = []
        self._draws = self.tainted = False

    def results(
        self, known: Mapping[str, Result] = {}, begin: Callable[[Group], None] = lambda group: None
    ) -> Iterator[Result]:
        """Cases with a `known` result are not measured again. `begin` hears of each other before it is."""
        if (result := known.get(self.whole.cases[0].id)) and self._own and result.status != "checked":
            yield self._unswept(self.whole, result.message)
            return
        begin(self.whole)
        try:
            # Once the caller has run Triton's interpreter, Triton's compiler no longer works in this process.
            session = Session([self._operator()], self.snapshot.device, arch=0)
            groups = plan(offered(session), keeps=_spares_late_items if self._many else None)
        except InputError as error:
            yield self._unswept(self.whole, str(error))
            return
        for group in groups:
            # They only name the case. As the operator's own, they would promise that its size can be changed.
            group.call.params = self.whole.call.params
        try:
            for backward in (False, True):
                point = [group for group in groups if group.call.backward == backward]
                yield from self._point(session, point, known, begin) if point else ()
        finally:
            session.interpreter.rest()

    def _point(
        self, session: Session, groups: list[Group], known: Mapping[str, Result], begin: Callable[[Group], None]
    ) -> Iterator[Result]:
        plain = groups[0]
        for group in itertools.takewhile(lambda _: device_works(session.device), groups):
            if (result := known.get(group.cases[0].id)) is None:
                begin(group)
                result = self._measure(session, group)
                if self._own and result.status == "incorrect" and not self.tainted:
                    retry = self._under_one_seed if session.expected(group.call).random else self._with_contiguous_draws
                    result = retry(session, group) or result
                # A call that has begun to go wrong in any layout, as one with state does, proves nothing of this one.
                doubted = self._own and result.status in FAILED and group is not plain and not self.tainted
                if doubted and (again := self._measure(session, plain)).status != "checked":
                    result = self._unswept(group, again.message)
            if group is plain and (group.settled or (self._own and result.status != "checked")):
                yield self._unswept(plain, result.message)
                return
            yield result

    def _measure(self, session: Session, group: Group) -> Result:
        [impl] = group.impls
        if group.settled:
            return group.result(impl, group.settled)
        try:
            [result] = measure(session, group)
        except Broken as broken:
            result = self._unswept(group, broken.outcome.message)
        self.tainted, session.tainted = session.tainted, False
        if self._own and "wrong_output" in result.faults and not self.tainted:
            written = ", ".join(f"`{name}`" for name in list(session.expected(group.call).written)[:3])
            kept = ", ".join(f"`{name}`" for name in self._kept)
            if written:
                result.message = f"{result.message}; when contiguous, it writes to {written}"
            elif kept:
                result.message = f"{result.message}; what it leaves in {kept} counts as its last output"
        return result

    def _with_contiguous_draws(self, session: Session, group: Group) -> Result | None:
        """A right result, if the call differs only because it draws from a fixed seed into a tensor of this layout."""
        self.snapshot.mode = draws = ContiguousDraws()  # type: ignore[no-untyped-call]
        result = self._measure(session, group)
        self.snapshot.mode = nullcontext()
        return result if draws.reordered and result.status == "checked" else None

    def _under_one_seed(self, session: Session, group: Group) -> Result | None:
        """A right result, if the same draws give the same answer. Statistics take amplified rounding for a fault."""
        if not self._draws:
            return None
        [operator] = session.operators
        function = with_one_seed(operator.reference, session.device)
        seeded = replace(operator, reference=function, impls=dict.fromkeys(operator.impls, function))
        result = self._measure(Session([seeded], session.device, arch=0), group)
        return result if result.status == "checked" else None

    def _unswept(self, group: Group, reason: str | None) -> Result:
        message = _NO_ANSWER + (reason or "").removeprefix(_NO_ANSWER)
        return group.result(group.impls[0], Outcome("skipped", UNSWEPT, message))

    def _operator(self) -> Operator:
        snapshot, call = self.snapshot, self.whole.call
        first = rehearse(snapshot)
        second = rehearse(snapshot) if self._own else first
        # A float that changes from call to call may be a time.
        ignored = self._ignored if first.floats == second.floats else (*self._ignored, float)
        # Where the seed changes nothing, as at a dropout rate of zero, the answer is held to its exact values.
        function = snapshot.as_called(snapshot.function if first.repeats(second) else snapshot.unseeded, ignored)
        if self._own:
            self._kept, self._draws = kept_operands(snapshot, first), first.draws
            if self._kept or (first.borrows and not says_in_place(call.op, snapshot)):
                function = with_results_of_its_own(function, snapshot, self._kept)
        return Operator(
            call.op,
            inputs=lambda **_: Arguments(snapshot.args, snapshot.kwargs),
            reference=function if self._reference is None else snapshot.as_called(self._reference, ignored),
            impls={self.whole.impls[0]: function},
            operands=snapshot.names,
            layouts=[name for name, entry in LAYOUTS.items() if entry.default and not (entry.paired and self._many)],
            backward=snapshot.grad and any(tensor.requires_grad for tensor in first.results),
            timed=False,
            time_reference=False,
            invent=False,
        )


def _spares_late_items(arrangement: Arrangement) -> bool:
    operand, _, _ = arrangement.label.partition("=")
    position = operand.partition(".")[2]
    return not position.isdecimal() or int(position) < _FIRST_OF_A_LIST


def device_works(device: torch.device) -> bool:
    """After a fault on a GPU, nothing in the process can use it."""
    try:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
    except RuntimeError:
        return False
    return True
