"""Measures a suite: `run_suite(BenchOptions("index_add", device="cpu"))`. This process never imports torch."""

import re
import shlex
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from stridewatch.callfiles import add_usage, read_calls
from stridewatch.errors import InputError, StridewatchError
from stridewatch.patterns import parse_pattern
from stridewatch.schema.base import MAX_NAME
from stridewatch.schema.calls import Capture
from stridewatch.schema.run import Commit, Result, Run, parse_shard
from stridewatch.wording import counted
from stridewatch_runners.cases.case import Group, Outcome, plain_text
from stridewatch_runners.cases.layouts.registry import find_layout
from stridewatch_runners.cases.plan import shard
from stridewatch_runners.cases.sweep import spelled_out
from stridewatch_runners.process.journal import Journal
from stridewatch_runners.process.protocol import Describe, Machine, MakePlan, Plan, Start
from stridewatch_runners.process.stages import Observer as Observer
from stridewatch_runners.process.stages import Stages
from stridewatch_runners.process.supervisor import Supervisor
from stridewatch_runners.process.worker import Worker
from stridewatch_runners.sources.registry import AUDIT_DTYPES, find_source, is_audit, is_calls_file, suite_label

# A first call may compile and autotune.
_TIMEOUTS_S = {"cpu": 60.0, "cuda": 180.0}
_COMPILE_TIMEOUT_S = 600.0
_MOST_FILTERS = 1_000
_OUT_OF_TIME = Outcome("skipped", "budget", "the time budget ran out before this case")
_INTERRUPTED = Outcome("skipped", "interrupted", "the run was interrupted before this case")


@dataclass(frozen=True)
class BenchOptions:
    """The options of `stridewatch bench` that bear on measuring. Times are in seconds."""

    suite: str
    device: str | None = None
    filters: Sequence[str] = ()
    layouts: Sequence[str] = ()
    samples: int | None = None
    budget: float | None = None
    timeout: float | None = None
    compile_jobs: int | None = None
    profiler: bool = True
    commit: Commit | None = None
    environment: str = "default"
    shard: str | None = None
    arch: str = "sm_90"
    jobs: int | None = None
    narrowed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """An audit's own options, by their names on the command line: `{"dtype": ["float32"], "backward": []}`."""
    journal: Journal | None = None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been measured by then."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


def run_suite(options: BenchOptions, observer: Observer | None = None) -> Run:
    """Check and time a suite in fresh worker processes. Raises InputError where it cannot be loaded."""
    observer, journal = observer or Observer(), options.journal
    deadline = None if options.budget is None else time.monotonic() + options.budget

    def note(result: Result) -> None:
        observer.advance(result)
        if journal:
            journal.add(result)

    with open_worker(options, observer.output) as worker:
        groups = plan_suite(worker, options)
        machine = worker.ask(Describe(), Machine)
        timeout = options.timeout or _TIMEOUTS_S[str(worker.device)]
        audit = is_audit(options.suite)
        supervisor = Supervisor(worker, timeout, note, options.timeout or (timeout if audit else _COMPILE_TIMEOUT_S))
        if journal:
            supervisor.results |= journal.begin(_subject(options, machine))
        compile_jobs = (options.compile_jobs or 0) if is_calls_file(options.suite) else options.compile_jobs
        stages = Stages(worker, supervisor, observer, deadline, options.jobs, compile_jobs, shrinks=audit)
        try:
            stages.run(groups)
        except KeyboardInterrupt:
            raise Interrupted(_assemble(options, machine, groups, supervisor, _INTERRUPTED)) from None
        except StridewatchError as error:
            # A suite that loaded once no longer does. What was measured still stands.
            if not supervisor.results:
                raise
            stopped = Outcome("crashed", "worker", f"no worker could go on: {error}")
            return _assemble(options, machine, groups, supervisor, stopped)
    return _assemble(options, machine, groups, supervisor, _OUT_OF_TIME)


def open_worker(options: BenchOptions, on_output: Callable[[str], object] | None = None) -> Worker:
    _validate(options)
    start = Start(
        suite=options.suite, samples=options.samples, profiler=options.profiler, arch=_capability(options.arch)
    )
    start.narrowed = {name: list(values) for name, values in options.narrowed.items()}
    return Worker(start, options.device, on_output)


def _validate(options: BenchOptions) -> None:
    """Whatever can be known to be wrong before torch is loaded."""
    find_source(options.suite)
    _capture(options)
    if {"calls", "backward"} <= set(options.narrowed):
        raise InputError("--backward does not go with --calls: a calls file holds the backward pass's calls already")
    if len(options.filters) > _MOST_FILTERS or any(len(pattern) > MAX_NAME for pattern in options.filters):
        raise InputError(f"a run takes at most {_MOST_FILTERS:,} filters of {MAX_NAME:,} characters")
    if any(seconds is not None and not seconds >= 0 for seconds in (options.budget, options.timeout)):
        raise InputError("the budget and the timeout must be numbers of seconds")
    try:
        if options.shard is not None:
            parse_shard(options.shard)
    except ValueError as error:
        raise InputError(str(error)) from None
    for pattern in options.filters:
        parse_pattern(pattern)
    for layout in options.layouts:
        for name in (spelled_out(layout) or {"": layout}).values():
            if name != "default":
                find_layout(name)
    if options.narrowed and not is_audit(options.suite):
        raise InputError(f"--{next(iter(options.narrowed))} is only for an audit")
    if unknown := [dtype for dtype in options.narrowed.get("dtype", ()) if dtype not in AUDIT_DTYPES]:
        raise InputError(f"--dtype takes {', '.join(AUDIT_DTYPES)}, not {unknown[0]!r}")
    if options.device not in (None, *_TIMEOUTS_S):
        raise InputError(f"the device must be cpu or cuda, not {options.device!r}")


def _capture(options: BenchOptions) -> Capture | None:
    """The program whose calls are measured, if there is one."""
    paths = [options.suite] if is_calls_file(options.suite) else options.narrowed.get("calls")
    return read_calls(Path(paths[0])) if paths else None


def _capability(arch: str) -> int:
    if not (named := re.fullmatch(r"(?:sm_?)?(7[05]|8[0679]|90|10[013]|110|12[01])a?", arch)):
        raise InputError(f"there is no architecture {arch!r}; give one such as sm_80, sm_90 or sm_100")
    return int(named[1])


def plan_suite(worker: Worker, options: BenchOptions) -> list[Group]:
    groups = worker.ask(MakePlan(filters=list(options.filters), layouts=list(options.layouts)), Plan).groups
    if options.shard is None:
        return groups
    index, count = parse_shard(options.shard)
    if not shard(groups, count - 1, count):
        points = len({(group.call.operator, group.call.point) for group in groups})
        raise InputError(f"--shard {options.shard}: the cases divide into at most {counted(points, 'shard')}")
    return shard(groups, index - 1, count)


def _subject(options: BenchOptions, machine: Machine) -> dict[str, object]:
    """What two parts of one run must have in common."""
    return {
        "the suite": options.suite,
        "the options": [options.filters, options.layouts, options.narrowed, options.shard, options.samples],
        "the commit": options.commit and options.commit.sha,
        "the device": [machine.device.model, machine.timer],
        "the software": [machine.software, machine.code],
    }


def _assemble(
    options: BenchOptions, machine: Machine, groups: list[Group], supervisor: Supervisor, rest: Outcome
) -> Run:
    results = [
        supervisor.results.get(case.id) or group.result(case.impl, group.settled or rest)
        for group in groups
        for case in group.cases
    ]
    if capture := _capture(options):
        add_usage(results, capture)
    command = ["stridewatch", "bench", options.suite, "--device", machine.device.kind]
    command += [word for layout in options.layouts for word in ("--layout", layout)]
    command += [] if options.arch == BenchOptions.arch else ["--arch", options.arch]
    for name, values in options.narrowed.items():
        command += [word for value in values for word in (f"--{name}", value)] or [f"--{name}"]
    for result in results:
        result.reproduce = plain_text(shlex.join([*command, "--filter", f"id={result.case.id}"]))
        if result.timer == machine.timer:
            result.timer = None
            result.model_fields_set.discard("timer")
    scope: dict[str, object] = {"layouts": list(options.layouts), "shard": options.shard}
    scope["narrowed"] = {name: list(values) for name, values in options.narrowed.items()}
    run = Run(
        format=1,
        id=uuid.uuid4(),
        commit=options.commit,
        device=machine.device,
        timer=machine.timer,
        environment=options.environment,
        suite=suite_label(options.suite),
        filters=list(options.filters),
        time=datetime.now(UTC),
        software=machine.software,
        copy_gbps=machine.copy_gbps,
        warnings=[plain_text(text) for text in _warnings(options, machine, results) + supervisor.warnings][:100],
        results=results,
    )
    return run.model_copy(update={name: value for name, value in scope.items() if value})


def _warnings(options: BenchOptions, machine: Machine, results: Sequence[Result]) -> list[str]:
    warnings = []
    if options.profiler and machine.timer.startswith("events"):
        warnings.append("The profiler (CUPTI) does not work here, so CUDA events timed this run.")
    if cut := sum(result.cause == _OUT_OF_TIME.cause for result in results):
        warnings.append(f"The time budget ran out with {cut} of {len(results)} cases left.")
    return warnings
