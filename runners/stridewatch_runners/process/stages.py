"""The order of a run: check and compile in many processes, then time in one that has the card to itself."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass

from stridewatch.schema.run import Result
from stridewatch_runners.cases.case import Group
from stridewatch_runners.cases.failures import Failure, failures
from stridewatch_runners.measure.processor import usable_cores
from stridewatch_runners.process.pool import Pool
from stridewatch_runners.process.shrinking import smallest
from stridewatch_runners.process.supervisor import Supervisor
from stridewatch_runners.process.worker import Worker

_PEER = "torch_compile"
_MOST_COMPILERS, _MOST_CHECKERS = 12, 16
# A process takes some seconds to start, which less work than this does not repay.
_GROUPS_A_COMPILER = 4
_GROUPS_A_CHECKER = {"cuda": 40, "cpu": 200}


class Observer:
    """Hears how a run is going. This one ignores it all."""

    def stage(self, name: str, total: int) -> None:
        """A stage of so many steps begins."""

    def advance(self, result: Result | None = None) -> None:
        """One step is done."""

    def output(self, text: str) -> None:
        """The suite's code printed something."""


@dataclass
class Stages:
    """Cases that the supervisor already has are left out. None starts after `deadline` on the monotonic clock."""

    worker: Worker
    supervisor: Supervisor
    observer: Observer
    deadline: float | None
    jobs: int | None
    compile_jobs: int | None
    shrinks: bool

    def run(self, groups: Sequence[Group]) -> None:
        left = [rest for group in groups if not group.settled for rest in self.supervisor.rest(group)]
        untimed, timed = [g for g in left if not g.call.timed], [g for g in left if g.call.timed]
        checkers, compilers = self._checkers(len(untimed)), self._compilers(len(timed))
        with Pool(self.worker, max(checkers - 1, compilers)) as pool:
            if untimed:
                self._check(pool, untimed)
                self._shrink(pool, groups, self._unshrunk())
                left = timed
                if timed:
                    self.worker.stop()  # What it has checked, untuned, must not show in the times.
            if compilers:
                self._compile(pool, timed)
        if left:
            self.observer.stage("Measuring", _cases(left))
            self.supervisor.run(left, self.deadline)
        if late := self._unshrunk():
            with Pool(self.worker, max(min(checkers, len(late)) - 1, 0)) as pool:
                self._shrink(pool, groups, late)

    @property
    def _out_of_time(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def _checkers(self, groups: int) -> int:
        useful = min(usable_cores(), _MOST_CHECKERS, groups // _GROUPS_A_CHECKER[str(self.worker.device)])
        return min(self.jobs or useful, groups)

    def _compilers(self, groups: int) -> int:
        if self.compile_jobs is not None:
            return self.compile_jobs if groups else 0
        useful = min(usable_cores() * 3 // 4, _MOST_COMPILERS, self.jobs or groups, groups // _GROUPS_A_COMPILER)
        return useful if useful > 2 and self.worker.device == "cuda" and self.deadline is None else 0

    def _check(self, pool: Pool, groups: Sequence[Group]) -> None:
        """The layouts of one call go to one worker, since they share its answer.

        If it dies, the rest may each cost a worker too, so they are dealt out singly.
        """

        def check(worker: Worker, layouts: list[Group]) -> list[list[Group]]:
            supervisor = self.supervisor.beside(worker)
            for done, group in enumerate(layouts, 1):
                supervisor.run(supervisor.rest(group), self.deadline)
                if not worker.alive:
                    return [[rest] for rest in layouts[done:]]
            return []

        self.observer.stage("Checking", _cases(groups))
        pool.each([list(layouts) for _, layouts in itertools.groupby(groups, lambda group: group.call)], check)

    def _unshrunk(self) -> list[Failure]:
        found = failures(self.supervisor.results.values()) if self.shrinks else []
        return [failure for failure in found if not failure.shown.smallest]

    def _shrink(self, pool: Pool, groups: Sequence[Group], whole: Sequence[Failure]) -> None:
        def shrink(worker: Worker, failure: Failure) -> None:
            result = failure.shown
            result.smallest = smallest(self.supervisor, worker, homes[result.case.id], failure, self.deadline)
            # One that had no time to shrink is not noted, so that a resumed run shrinks it.
            (self.observer.advance if self._out_of_time else self.supervisor.on_result)(result)

        if whole:
            homes = {case.id: group for group in groups for case in group.cases}
            self.observer.stage("Shrinking", len(whole))
            pool.each(whole, shrink)

    def _compile(self, pool: Pool, groups: Sequence[Group]) -> None:
        """Fills Triton's and torch.compile's caches on disk."""
        timeout = self.supervisor.timeout

        def compile_group(worker: Worker, group: Group) -> None:
            if not self._out_of_time:
                worker.compile(group, timeout)
                self.observer.advance()

        def load_peer() -> None:
            # The measuring worker loads torch.compile meanwhile. Any other impl's first call there must be checked.
            if first := next((group.only([_PEER]) for group in groups if _PEER in group.impls), None):
                self.worker.compile(first, timeout)

        self.observer.stage("Compiling", len(groups))
        pool.each(groups, compile_group, meanwhile=load_peer)


def _cases(groups: Sequence[Group]) -> int:
    return sum(len(group.impls) for group in groups)
