"""Finds the smallest case that still fails as one did, and has its script written."""

import time
from contextlib import suppress

from stridewatch.schema.run import Result, Smallest
from stridewatch_runners.cases.case import Broken, Group
from stridewatch_runners.cases.failures import failure_kind
from stridewatch_runners.cases.shrink import shrink
from stridewatch_runners.process.protocol import Task
from stridewatch_runners.process.supervisor import Supervisor
from stridewatch_runners.process.worker import Worker

_MOST_S = 10.0


def smallest(supervisor: Supervisor, worker: Worker, group: Group, result: Result, deadline: float | None) -> Smallest:
    """Each try is a case like any other, so a failure that kills its worker shrinks too."""
    group = group.only([result.case.impl]).untimed()
    failing, end = [(group, result)], min(time.monotonic() + _MOST_S, deadline or float("inf"))

    def fails(simpler: Group) -> bool:
        # Each try of a hang would take a whole timeout.
        if time.monotonic() > end or result.cause == "timeout":
            return False
        trial = Supervisor(worker, supervisor.timeout, lambda result: None)
        trial.run([simpler])
        [again] = trial.results.values()
        if alike := _manner(again) == _manner(result):
            failing.append((simpler, again))
        return alike

    shrink(group, fails)
    for case, outcome in failing[-1:] + failing[:1] * (len(failing) > 1):
        with suppress(Broken):
            if script := worker.do(Task(action="short_script", group=case, result=outcome), supervisor.timeout).script:
                return Smallest(operands=outcome.operands, message=outcome.message, script=script)
    return Smallest(operands=failing[-1][1].operands, message=failing[-1][1].message)


def _manner(result: Result) -> object:
    """An exception of another type is another failure, which a dim of length one may well bring."""
    kind = failure_kind(result)
    first_words = str(result.message).partition(":")[0] if kind in ("raises", "refuses") else None
    return kind, first_words, sorted(result.faults), str(result.message).startswith("with ")
