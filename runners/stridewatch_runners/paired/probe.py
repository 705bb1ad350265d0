"""Runs in one commit's environment, and times cases in a fresh worker each time that it is asked.

It reads a request a line and writes an answer a line. What the suite prints goes to standard error.
"""

import signal
import sys
from typing import Literal

from pydantic import BaseModel

from stridewatch.errors import StridewatchError
from stridewatch.schema.run import Result
from stridewatch_runners.bench import BenchOptions, Observer, open_worker, plan_suite
from stridewatch_runners.process import Worker, WorkerLost
from stridewatch_runners.protocol import Compile, Describe, Done, Group, Machine
from stridewatch_runners.supervisor import Supervisor

_TIMEOUT_S = 180.0


class Ask(BaseModel):
    action: Literal["plan", "warm", "measure", "stop"]
    filters: list[str] = []
    groups: list[Group] = []


class Answer(BaseModel):
    groups: list[Group] = []
    results: list[Result] = []
    error: str | None = None


class _Printer(Observer):
    def output(self, text: str) -> None:
        sys.stderr.write(text)


def _answer(worker: Worker, options: BenchOptions, ask: Ask) -> Answer:
    if ask.action == "warm":
        return _warm(worker, ask.groups[0])
    try:
        if ask.action == "plan":
            plan = plan_suite(worker, BenchOptions(options.suite, filters=ask.filters))
            return Answer(groups=plan.groups, results=plan.settled)
        supervisor = Supervisor(worker, _TIMEOUT_S, lambda result: None)
        supervisor.run(ask.groups)
        return Answer(results=list(supervisor.results.values()))
    finally:
        worker.stop()


def _warm(worker: Worker, group: Group) -> Answer:
    """Pay for the context, the profiler and the first launch now, beside other workers that do the same."""
    worker.ask(Describe(), Machine)
    worker.send(Compile(group=group))
    while not isinstance(message := worker.receive(_TIMEOUT_S), Done):
        pass
    return Answer(error="the first case failed" if message.tainted else None)


def main(suite: str, device: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    options = BenchOptions(suite, device)
    with open_worker(options, _Printer()) as worker:
        for line in sys.stdin:
            try:
                answer = _answer(worker, options, Ask.model_validate_json(line))
            except (StridewatchError, WorkerLost) as error:
                answer = Answer(error=str(error))
            print(answer.model_dump_json(exclude_unset=True), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
