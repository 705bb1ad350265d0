"""Measures one group: lay out its operands, check each impl, and time those that are right."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from stridewatch.cases import CONTIGUOUS
from stridewatch.errors import InputError
from stridewatch.operators import REFERENCE
from stridewatch.schema.run import Operand, Result
from stridewatch_runners.checking.checker import Checker
from stridewatch_runners.checking.expected import Undefined, expect_in
from stridewatch_runners.layouts.memory import Memory
from stridewatch_runners.layouts.remote import Unavailable
from stridewatch_runners.layouts.sweep import resolve
from stridewatch_runners.protocol import Done, Fault, Finished, Group, Step
from stridewatch_runners.timing.stopwatch import Timing
from stridewatch_runners.timing.timer import Contender
from stridewatch_runners.worker.faults import classify, describe_error, is_out_of_memory
from stridewatch_runners.worker.interpreter import TooLarge
from stridewatch_runners.worker.rotation import Rotation
from stridewatch_runners.worker.session import Session
from stridewatch_runners.worker.trial import Trial

_MOST_OPERANDS = 100
_UNTIMED = Fault(status="checked", cause="untimed", message="right; the suite does not time it")
_IDLE = Fault(status="checked", cause="idle", message="right, and it gives the device nothing to do")


class Broken(Exception):
    """A step failed, and the supervisor must work out which cases that costs."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


def measure_group(session: Session, group: Group) -> Done:
    try:
        return _Measurement(session, group, _set_up(session, group)).run()
    except Unavailable as error:
        fault = Fault(status="skipped", cause="placement", message=str(error))
    except Undefined as error:
        fault = Fault(status="skipped", cause="undefined", message=str(error))
    except InputError:
        raise
    except (Exception, SystemExit, TooLarge) as error:
        raise Broken(classify(error, contiguous=True, on_cpu=session.device.type == "cpu")) from None
    for impl in group.impls:
        session.tell(Finished(result=fault.result(group.case(impl))))
    return Done()


def compile_group(session: Session, group: Group) -> Done:
    """Any failure is left for the measuring worker to meet and report."""
    try:
        problem = session.point(group).problem
        memory = lay_out(session, group)
        for impl in group.impls:
            session.tell(Step(phase="check", impl=impl))
            with suppress(Exception):
                problem.bind(problem.operator.contenders[impl], memory.tensors)()
            problem.synchronize()
    except Unavailable:
        return Done()
    except (Exception, SystemExit, TooLarge):
        return Done(tainted=True)
    return Done()


def lay_out(session: Session, group: Group) -> Memory:
    problem = session.point(group).problem
    session.dynamo.reset()
    if (geometries := resolve(group.layouts, problem.specs)) is None:
        raise InputError(f"the inputs of {group.op!r} change shape from call to call; use torch's seeded generator")
    try:
        return Memory(problem.values, geometries)
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise Unavailable(f"there is no room for this layout: {describe_error(error)}") from None
        raise


def _set_up(session: Session, group: Group) -> Checker:
    session.tell(Step(phase="setup"))
    point, memory = session.point(group), lay_out(session, group)
    session.tell(Step(phase="reference"))
    written = {*point.expected.written, *point.problem.mutable}
    for name in memory.altered:
        within = memory.geometries[name].within
        if (name in written and not within) or (within and written & {name, within} and not group.chosen):
            raise Undefined("the operator writes to memory that this layout shares, which has no defined result")
    return Checker(point.problem, memory, expect_in(memory, point.problem, point.expected))


class _Measurement:
    def __init__(self, session: Session, group: Group, checker: Checker) -> None:
        self._session, self._group, self._checker = session, group, checker
        self._trials = {impl: Trial(session, group, impl) for impl in group.impls}
        problem = checker.problem
        self._bytes = _bytes_moved(checker)
        self._flops = problem.amount(problem.operator.flops)
        self._operands = _operands(checker, group.layouts)

    def run(self) -> Done:
        estimates = {}
        for impl, trial in self._trials.items():
            report = trial.before_timing(self._checker)
            if report.fault or not self._checker.problem.operator.timed:
                self._finish((report.fault or _UNTIMED).result(self._group.case(impl)))
            else:
                estimates[impl] = report.estimate_us
            if report.tainted:
                return Done(tainted=True)
        return self._time(estimates) if estimates else Done()

    def _time(self, estimates: Mapping[str, float]) -> Done:
        session = self._session
        session.tell(Step(phase="setup"))
        copy_us = session.stopwatch.copy_us(self._bytes)
        rotation = Rotation(self._checker)
        contenders = [Contender(rotation.preparer(self._trials[impl].impl), us) for impl, us in estimates.items()]
        step = Step(phase="time", impl=next(iter(estimates)) if len(estimates) == 1 else None)
        timings = session.stopwatch.time(contenders, partial(session.tell, step))
        disturbances = session.card.warnings()
        self._checker.memory.restore()
        for impl, timing in zip(estimates, timings, strict=True):
            report = self._trials[impl].after_timing(self._checker)
            if fault := report.fault or (None if any(timing.samples) else _IDLE):
                self._finish(fault.result(self._group.case(impl)))
            else:
                self._finish(self._timed(impl, timing, copy_us, disturbances))
            if report.tainted:
                return Done(tainted=True)
        return Done()

    def _timed(self, impl: str, timing: Timing, copy_us: float | None, disturbances: list[str]) -> Result:
        expected = self._checker.expected
        warnings = [*timing.warnings, *disturbances]
        if expected.random:
            warnings.append("The reference draws random numbers, so the outputs' values were not compared.")
        elif impl == REFERENCE and not all(target.stable for target in expected.targets):
            warnings.append("The reference gives another answer at a higher precision. Either one is accepted.")
        known = {
            "timer": timing.timer,
            "copy_us": copy_us if timing.timer == self._session.stopwatch.timer.name else None,
            "host_us": timing.host_us,
            "host_syncs": timing.host_syncs,
            "launches": timing.launches or None,
            "warnings": warnings or None,
        }
        given = {name: value for name, value in known.items() if value is not None}
        return Result.model_validate({"case": self._group.case(impl), "unit": "us", "samples": timing.samples} | given)

    def _finish(self, result: Result) -> None:
        result.operands, result.bytes = self._operands, self._bytes
        if self._flops is not None:
            result.flops = self._flops
        self._session.tell(Finished(result=result))


def _bytes_moved(checker: Checker) -> int:
    """Each operand read once and each output written once, less what a layout shares."""
    problem, expected = checker.problem, checker.expected
    moved = problem.amount(problem.operator.bytes)
    if moved is None:
        outputs = expected.written.values() if expected.in_place else expected.targets
        moved = sum(tensor.nbytes for tensor in (*problem.values.values(), *(target.native for target in outputs)))
    return max(moved - checker.memory.bytes_saved, 0)


def _operands(checker: Checker, layouts: Mapping[str, str]) -> list[Operand]:
    return [
        Operand(
            name=name[:255],
            dtype=checker.problem.specs[name].dtype,
            shape=list(tensor.shape),
            strides=list(tensor.stride()),
            offset=int(tensor.storage_offset()),
            layout=layouts.get(name, CONTIGUOUS)[:255],
            placement=checker.memory.geometries[name].placement,
        )
        for name, tensor in list(checker.memory.tensors.items())[:_MOST_OPERANDS]
    ]
