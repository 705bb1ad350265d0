"""Runs in one commit's environment, and times cases in a fresh worker each time that it is asked.

It reads a request a line and writes an answer a line. What the suite prints goes to standard error.
"""

import signal
import sys
from typing import Literal

from pydantic import BaseModel

from stridewatch.errors import StridewatchError
from stridewatch.schema.run import Result
from stridewatch_runners.bench import BenchOptions, open_worker, plan_suite
from stridewatch_runners.cases.case import Group
from stridewatch_runners.process.protocol import Describe, Machine
from stridewatch_runners.process.supervisor import Supervisor
from stridewatch_runners.process.worker import Worker

_TIMEOUT_S = 180.0


class Ask(BaseModel):
    action: Literal["plan", "warm", "measure", "stop"]
    filters: list[str] = []
    groups: list[Group] = []


class Answer(BaseModel):
    groups: list[Group] = []
    results: list[Result] = []
    error: str | None = None


def _answer(worker: Worker, options: BenchOptions, ask: Ask) -> Answer:
    if ask.action == "warm":
        # Pay for the context, the profiler and the first launch now, beside other workers that do the same.
        worker.ask(Describe(), Machine)
        return Answer(error=None if worker.compile(ask.groups[0], _TIMEOUT_S) else "the first case failed")
    try:
        if ask.action == "plan":
            return Answer(groups=plan_suite(worker, BenchOptions(options.suite, filters=ask.filters)))
        supervisor = Supervisor(worker, _TIMEOUT_S, lambda result: None)
        supervisor.run(ask.groups)
        return Answer(results=list(supervisor.results.values()))
    finally:
        worker.stop()


def main(suite: str, device: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    options = BenchOptions(suite, device)
    with open_worker(options, sys.stderr.write) as worker:
        for line in sys.stdin:
            try:
                answer = _answer(worker, options, Ask.model_validate_json(line))
            except StridewatchError as error:
                answer = Answer(error=str(error))
            print(answer.model_dump_json(exclude_unset=True), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
