"""A library under audit: its overrides as operators, and what they may be blamed for. Samples come from elsewhere."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, cast

import torch

from stridewatch.errors import InputError
from stridewatch.operators import REFERENCE, Function, Operator
from stridewatch.schema.run import Result
from stridewatch_runners.cases.case import Group, Outcome
from stridewatch_runners.cases.failures import NOT_REACHED, failure_kind
from stridewatch_runners.measure.checking.exceptions import describe_error
from stridewatch_runners.measure.measuring import measure
from stridewatch_runners.measure.operands.functions import Switched
from stridewatch_runners.measure.session import Session
from stridewatch_runners.sources.audit.aten import AtenCall, op_name, trusts_sizes
from stridewatch_runners.sources.audit.overrides import Overrides
from stridewatch_runners.sources.audit.reproducing import long_script_parts, short_script
from stridewatch_runners.sources.suite import Suite, offered

# torch leaves open which of two writes to one place wins, and a stride of 0 repeats an index.
LAST_WRITE_WINS = re.compile(r"(scatter|put|index_copy|_?(unsafe_)?index_put(_impl)?|max_unpool.d)_?")
_REPEATED_INDICES = [f"{name}=expanded" for name in ("index", "indices", "indices.0", "indices.1", "indices.2")]
_SUSPECT_GAP = 1.3
_RAISED = {"status": "crashed", "cause": "exception"}
_NEVER_RAN = Outcome("skipped", NOT_REACHED, "its kernel never runs: the dispatcher prefers another")


class Library:
    """`names` are the overloads that it overrides on this device."""

    def __init__(self, suite: str, device: torch.device) -> None:
        _, module, attribute = suite.split(":")
        sys.path.insert(0, str(Path.cwd()))
        try:
            self.overrides = Overrides(module, attribute, device.type)
        except (Exception, SystemExit) as error:
            absent = isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")
            reason = f"{error} here or among the installed packages" if absent else describe_error(error)
            raise InputError(f"cannot load {module}:{attribute}: {' '.join(reason.split())}") from None
        self.device, self.names = device, self.overrides.names
        self.impl = "library" if (package := module.partition(".")[0]) == REFERENCE else package
        if not self.names:
            raise InputError(f"{module}:{attribute} overrides no aten operator{self._why_none()}")

    def operator(
        self,
        name: str,
        inputs: Function,
        params: Mapping[str, Any],
        public: Sequence[int] = (),
        *,
        level: bool = False,
        **options: Any,
    ) -> Operator:
        """One call of an overload. `inputs` gives its arguments by the schema's names. `options` are an Operator's.

        With `level`, torch too pays for a call through Python, which no override can avoid.
        """
        call = AtenCall(name, tuple(public))
        if trusts_sizes(name):
            options["invent"] = False
        twin = Switched(call, partial(self.overrides.through_python, name)) if level else replace(call)
        return Operator(
            op_name(name),
            inputs=inputs,
            params=[params],
            reference=call,
            # A twin of the reference is put through all that the override is, invented inputs too.
            impls={REFERENCE: twin, self.impl: Switched(call, partial(self.overrides.switch, name))},
            on_request=() if options.get("timed", True) else (REFERENCE,),
            unsupported=_REPEATED_INDICES if LAST_WRITE_WINS.fullmatch(op_name(name)) else (),
            same_strides=True,
            **options,
        )

    def suite(self, operators: Sequence[Operator]) -> Suite:
        return Suite(
            operators,
            code=lambda position: long_script_parts(self.overrides, operators[position], self.device),
            measure=self._measure,
            offered=_offered,
            short_script=partial(short_script, self.overrides),
        )

    def _why_none(self) -> str:
        if keys := sorted({kernel.key for kernel in self.overrides.kernels}):
            return f" on the device {self.device.type}: it registers only for {', '.join(keys)}"
        if self.overrides.withdrawn:
            return ": its torch.library.Library was destroyed or collected at once. Keep a reference to it"
        return " through torch.library"

    def _measure(self, session: Session, group: Group) -> Iterator[Result]:
        """An override is blamed only if it ran, and only for a case that torch itself gets right."""
        if refusal := _torchs_refusal(session, group):
            yield from (group.result(impl, refusal) for impl in group.impls)
            return
        calls = self.overrides.calls
        results = {result.case.impl: result for result in _without_refusals(session, group)}
        if session.device.type == "cpu" and self._gap(results) >= _SUSPECT_GAP:
            # Where its output happens to lie can double a call's time on a CPU. This takes the place that it had.
            _taken = torch.empty(results[self.impl].bytes or 0, dtype=torch.uint8)
            again = {result.case.impl: result for result in _without_refusals(session, group)}
            results = min(results, again, key=self._gap)
        if self.impl in results and results[self.impl].status != "skipped" and self.overrides.calls == calls:
            results = {impl: group.result(impl, _NEVER_RAN) for impl in results}
        if any(map(failure_kind, results.values())) and not session.tainted:
            own = results.get(REFERENCE) or next(_without_refusals(session, group.only([REFERENCE]).untimed()))
            if failure_kind(own):
                excuse = Outcome("skipped", "reference", f"torch itself fails this case: {own.message}")
                results = {impl: group.result(impl, excuse) for impl in results}
        yield from results.values()

    def _gap(self, results: Mapping[str, Result]) -> float:
        """The override's time over torch's, or 0 where one was not timed."""
        own, torchs = (results[impl].samples if impl in results else [] for impl in (self.impl, REFERENCE))
        return median(own) / median(torchs) if own and torchs and median(torchs) else 0


def _without_refusals(session: Session, group: Group) -> Iterator[Result]:
    """An override stands in for torch, so a case that it turns down on purpose ends a program all the same."""
    for result in measure(session, group):
        yield result.model_copy(update=_RAISED) if result.cause == "refused" else result


def _offered(session: Session) -> list[tuple[Operator, Iterator[Group]]]:
    def amended(group: Group) -> Group:
        if group.call.backward:
            group.call.op = session.operators[group.call.operator].name
            group.call.params = group.call.params | {"pass": "backward"}
        if group.settled and group.settled.status == "crashed":
            group.settled = Outcome("skipped", "reference", f"torch refuses the sample: {group.settled.message}")
        return group

    return [(operator, map(amended, groups)) for operator, groups in offered(session)]


def _torchs_refusal(session: Session, group: Group) -> Outcome | None:
    """Found here, it costs no worker."""
    session.announce("reference")
    try:
        problem = session.problem(group.call)
        if group.call.sizes and trusts_sizes(cast(AtenCall, problem.operator.reference).name):
            return Outcome("skipped", "reference", "its operands no longer have the sizes that it is told")
        if group.call.sizes and session.device.type == "cuda":
            # An index that points into what was cut away is an exception on the CPU, and the end of a CUDA context.
            arguments = problem.forward(dict, {name: x.cpu() for name, x in problem.values.items()})()
            problem.operator.reference(**arguments)
        session.expected(group.call)
    except Exception as error:
        try:
            torch.zeros(1, device=session.device).item()
        except RuntimeError:
            session.tainted = True
        return Outcome("skipped", "reference", f"torch refuses the sample: {describe_error(error)}")
    return None
