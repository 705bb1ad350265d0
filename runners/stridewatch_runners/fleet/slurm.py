"""Keeps short-lived runners on Slurm in step with the queue."""

import hashlib
import logging
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError

from stridewatch.cli.main import main
from stridewatch.client import Client
from stridewatch.errors import InputError, ServiceUnreachable
from stridewatch.schema.fleet import Card, JobInfo, JobState, names_model
from stridewatch_runners.fleet.daemon import WARNED_DRAIN_S, Shutdown

log = logging.getLogger(__name__)

ANY_MODEL = "*"
_WARNING_S = int(WARNED_DRAIN_S) + 30  # before the time limit, Slurm sends USR2
_LONGEST_REST_S = 900.0


class SlurmAway(InputError):
    """A Slurm command failed."""


@dataclass(frozen=True)
class Allocation:
    """What each runner asks of Slurm. `options` are further sbatch options, with True for one that has no value."""

    minutes: int
    cpus: int
    gpus: int
    options: dict[str, str | bool]


@dataclass(frozen=True)
class Step:
    submit: int
    cancel: list[str]


def plan_step(jobs: Sequence[JobInfo], card: Card, states: dict[str, str], most: int) -> Step:
    """`states` holds Slurm's state for each of our runners. `card` is the one that they will have, as far as known."""
    waiting = sum(job.state == "queued" and _fits(job, card) for job in jobs)
    busy = {job.runner for job in jobs if job.state == "running"} & {_runner_name(number) for number in states}
    surplus = len(states) - min(waiting + len(busy), most)
    pending = sorted((number for number, state in states.items() if state == "PENDING"), key=int, reverse=True)
    return Step(max(-surplus, 0), pending[: max(surplus, 0)])


def _fits(job: JobInfo, card: Card) -> bool:
    """A partition's model is known only in a few words, or not at all. Its runner makes the exact match."""
    wanted = job.needs.model
    plausible = wanted and (card.model == ANY_MODEL or names_model(card.model, wanted))
    return job.needs.fit(card.model_copy(update={"model": wanted}) if plausible else card)


def _runner_name(number: str) -> str:
    return f"slurm-{number}"


def _run_runner(arguments: list[str]) -> None:
    """What Slurm runs. Until the runner has its own handlers, submitit's would requeue it or pass SIGTERM over."""
    for stop in (signal.SIGTERM, signal.SIGUSR2):
        signal.signal(stop, signal.SIG_DFL)
    try:
        main(["runner", f"--name={_runner_name(os.environ['SLURM_JOB_ID'])}", *arguments])
    except SystemExit as ending:
        if ending.code:
            raise RuntimeError(f"the runner exited with status {ending.code}") from None


class Scaler:
    """It keeps no state of its own: its runners are Slurm's jobs of one name, which a restart finds again."""

    def __init__(
        self, client: Client, card: Card, arguments: list[str], allocation: Allocation, folder: Path, most: int
    ) -> None:
        self._client, self._card, self._most, self._folder = client, card, most, folder
        identity = f"{client.url} {client.project} {card.model_dump_json()} {sorted(allocation.options.items())}"
        self._name = f"stridewatch-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        seconds = allocation.minutes * 60
        # SIGTERM reaches the measuring processes too, and SIGKILL follows after KillWait. There is nothing to drain.
        self._arguments = [*arguments, f"--lifetime={seconds / 2}", "--drain-timeout=0"]
        self._executor = submitit.SlurmExecutor(folder, max_num_timeout=0)
        self._executor.update_parameters(
            job_name=self._name,
            time=allocation.minutes,
            cpus_per_task=allocation.cpus,
            signal_delay_s=_WARNING_S,
            wckey=None,
            stderr_to_stdout=True,
            additional_parameters=({"gres": f"gpu:{allocation.gpus}"} if allocation.gpus else {}) | allocation.options,
        )
        self._useful: dict[str, bool] = {}  # for each runner that is still there: whether the queue moved meanwhile
        self._progress: set[tuple[int, JobState, int]] = set()
        self._wasted, self._rest_until = 0, 0.0

    def run(self, interval: float, until_idle: bool) -> None:
        shutdown = Shutdown(None)
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, shutdown.ask)
        # The first step's errors are most likely in the options, and end the command.
        active = self._step()
        while (active or not until_idle) and not shutdown.asked:
            shutdown.sleep(interval)
            try:
                active = shutdown.asked or self._step()
            except (ServiceUnreachable, SlurmAway) as error:
                log.warning("%s", error)
        self._cancel([number for number, state in self._states().items() if state == "PENDING"])

    def _step(self) -> bool:
        """Returns whether there is a runner, or work for one."""
        states, jobs = self._states(), list(self._client.jobs(("queued", "running")))
        self._notice_waste(states, jobs)
        step = plan_step(jobs, self._card, states, self._most)
        self._cancel(step.cancel)
        for _ in range(step.submit if time.monotonic() >= self._rest_until else 0):
            try:
                number = self._executor.submit(_run_runner, self._arguments).job_id
            except FailedJobError as error:
                raise SlurmAway(f"sbatch failed: {' '.join(str(error).split())}") from None
            self._useful[number] = False
            log.info("Submitted runner %s", number)
        # The job of a runner that was cancelled or killed is about to come back.
        returning = any(job.state == "running" and (job.runner or "").startswith(_runner_name("")) for job in jobs)
        return bool(states or step.submit or returning)

    def _notice_waste(self, states: dict[str, str], jobs: Sequence[JobInfo]) -> None:
        """Runners that end while the queue stands still cannot start, or fit no job. Submit ever fewer of those."""
        progress = {(job.id, job.state, job.attempts) for job in jobs}
        if self._progress - progress:
            self._useful, self._wasted = dict.fromkeys(self._useful, True), 0
        self._progress = progress
        for number in self._useful.keys() - states.keys():
            if not self._useful.pop(number):
                self._wasted = min(self._wasted + 1, 20)
                self._rest_until = time.monotonic() + min(5.0 * 2**self._wasted, _LONGEST_REST_S)
                log.warning("Runner %s ended without taking a job. Its output is in %s", number, self._folder)

    def _states(self) -> dict[str, str]:
        listed = _slurm("squeue", "--me", "--noheader", f"--name={self._name}", "--format=%A %T")
        return {number: state for number, state in map(str.split, listed.splitlines()) if state != "COMPLETING"}

    def _cancel(self, numbers: Sequence[str]) -> None:
        if numbers:
            _slurm("scancel", "--state=PENDING", *numbers)
            self._useful = {number: useful for number, useful in self._useful.items() if number not in numbers}
            log.info("Cancelled the pending runners %s", ", ".join(numbers))


def _slurm(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    except subprocess.CalledProcessError as error:
        raise SlurmAway(f"{command[0]} failed: {' '.join(error.stderr.split())}") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmAway(f"cannot run {command[0]}: {error}") from None
