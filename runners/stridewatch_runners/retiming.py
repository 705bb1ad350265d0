"""Settling noise by measuring again: fresh processes time a run's suspects until each is cleared or confirmed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from stridewatch.analysis.gate.assessing import RETIMES
from stridewatch.errors import StridewatchError
from stridewatch.schema.case import Case
from stridewatch.schema.run import Result, Run
from stridewatch.schema.verdict import Verdict
from stridewatch_runners.bench import BenchOptions, Interrupted, Observer, run_suite
from stridewatch_runners.cases.case import plain_text

Judge = Callable[[Run], Verdict]

_MOST_CASES = 200  # in one process, the worst first
_MOST_PROCESSES = 2 * RETIMES  # once a run has failed, its verdict may name more cases


def run_and_settle(options: BenchOptions, judge: Judge, observer: Observer | None = None) -> Run:
    """`run_suite`, and then time again what `judge` finds slower, within the same budget."""
    start = time.monotonic()
    run = run_suite(options, observer)

    def measure(cases: Sequence[Case]) -> Run | None:
        budget = None if options.budget is None else options.budget - (time.monotonic() - start)
        if budget is not None and budget <= 0:
            return None
        filters = [f"id={case.id}" for case in cases]
        return run_suite(
            replace(options, filters=filters, shard=None, budget=budget, compile_jobs=0, journal=None), observer
        )

    try:
        settle(run, judge, measure)
    except KeyboardInterrupt:
        raise Interrupted(run) from None
    except StridewatchError as error:  # what was measured stands, and so do the suspicions
        run.warnings = [*run.warnings[:99], plain_text(f"Suspects could not be timed again: {error}")]
    return run


def settle(run: Run, judge: Judge, measure: Callable[[Sequence[Case]], Run | None]) -> None:
    """Add to the `retimes` of the run's suspects. `measure` times cases in a fresh process, if time is left."""
    given_up: set[int] = set()
    for _ in range(_MOST_PROCESSES):
        positions = [at for at in _suspects(judge(run), run) if at not in given_up][:_MOST_CASES]
        if not positions or (fresh := measure([run.results[at].case for at in positions])) is None:
            return
        found = {_series(fresh, result): result for result in fresh.results}
        for position in positions:
            result = run.results[position]
            again = found.get(_series(run, result))
            if again and again.status == "ok":
                result.retimes = [*result.retimes, again.samples]
                continue
            given_up.add(position)
            if again and again.status == "incorrect":  # wrong now and then is wrong
                run.results[position] = again


def _suspects(verdict: Verdict, run: Run) -> list[int]:
    return [
        finding.position
        for finding in (*verdict.findings, *verdict.doubts)
        if finding.kind == "regression" and finding.metric is None and not finding.muted
        if finding.position is not None and len(run.results[finding.position].retimes) < RETIMES
    ]


def _series(run: Run, result: Result) -> tuple[str, str, str]:
    return result.case.id, result.canonical_unit, result.timer or run.timer
