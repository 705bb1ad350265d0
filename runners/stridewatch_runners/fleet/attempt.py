"""One attempt at a job: wait for the card, run the executor, and keep the lease meanwhile."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from pydantic import ValidationError

from stridewatch.client import Client
from stridewatch.errors import ServiceRefused, StridewatchError
from stridewatch.repositories import allowed_url
from stridewatch.schema.fleet import Heartbeat, Lease, Outcome
from stridewatch_runners.fleet.cards import LocalCard
from stridewatch_runners.fleet.environment import without_own_settings
from stridewatch_runners.fleet.executor import OUTCOME, Assignment
from stridewatch_runners.fleet.joblog import JobLog

_POLL_S = 0.1
_LONGEST_SILENCE_S = 5.0
_CARD_PATIENCE_S = 600.0
_GIT = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


@dataclass(frozen=True)
class RunnerOptions:
    """Times are in seconds."""

    name: str
    allowed: Sequence[str]
    home: Path
    labels: Sequence[str] = ()
    pass_env: Sequence[str] = ()
    lease: float = 30
    until_idle: bool = False
    idle_exit: float | None = None
    lifetime: float | None = None
    drain_timeout: float | None = None


class LeaseLost(Exception):
    """The job was cancelled, or went to another runner."""


class Attempt:
    """`must_leave` turns true when the job has to be handed back."""

    def __init__(
        self, client: Client, lease: Lease, card: LocalCard, options: RunnerOptions, must_leave: Callable[[], bool]
    ) -> None:
        self._client, self._lease, self._card, self._options = client, lease, card, options
        self._must_leave = must_leave
        self._log = JobLog()
        self._over = threading.Event()
        self._lost: str | None = None

    def run(self) -> Outcome:
        """Raises LeaseLost."""
        heart = threading.Thread(target=self._keep_lease, daemon=True)
        heart.start()
        try:
            self._log.write(f"[stridewatch] on {self._options.name}, {self._card.uuid or self._card.model}\n")
            outcome = self._on_free_card()
        except OSError as error:
            outcome = self._ending("machine_fault", str(error))
        finally:
            self._over.set()
            heart.join()
        outcome.log = self._log.rest()
        return outcome

    def _on_free_card(self) -> Outcome:
        # The service matches jobs to the allow list too, but it is not trusted to.
        if (url := allowed_url(self._options.allowed, self._lease.work.repo)) is None:
            return self._ending("machine_fault", "The repository is not on this runner's allow list.")
        deadline = time.monotonic() + _CARD_PATIENCE_S
        while not self._interrupted() and time.monotonic() < deadline:
            with self._card.taken() as free:
                if free:
                    with tempfile.TemporaryDirectory(prefix="stridewatch-job-", ignore_cleanup_errors=True) as scratch:
                        return self._execute(url, Path(scratch))
            time.sleep(5 * _POLL_S)
        return self._ending("handed_back", f"Another process kept the card of {self._options.name}.")

    def _execute(self, url: str, scratch: Path) -> Outcome:
        options, timeout = self._options, self._lease.work.timeout
        task = Assignment(
            lease=self._lease,
            url=url,
            device=self._card.device,
            home=options.home,
            scratch=scratch,
            pass_env=list(options.pass_env),
        )
        deadline = time.monotonic() + timeout
        process, reader = self._start(task)
        try:
            while (status := process.poll()) is None:
                if self._interrupted():
                    return self._ending("handed_back", f"{options.name} had to stop.")
                if time.monotonic() > deadline:
                    return self._ending("code_fault", f"It did not finish within {timeout:g} s.")
                time.sleep(_POLL_S)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            with suppress(OSError):
                assert process.stdin is not None
                process.stdin.close()
            reader.join(5)
        try:
            outcome = Outcome.model_validate_json((scratch / OUTCOME).read_bytes())
        except (FileNotFoundError, ValidationError):
            # A cluster's signal to stop reaches every process of the runner.
            ending = "handed_back" if -status in (signal.SIGTERM, signal.SIGUSR2) else "machine_fault"
            return self._ending(ending, f"The job's process on {options.name} ended with status {status}.")
        if outcome.ending.endswith("_fault") and self._must_leave():
            return self._ending("handed_back", f"{options.name} had to stop.")
        return outcome

    def _start(self, task: Assignment) -> tuple["subprocess.Popen[str]", threading.Thread]:
        variables = {name: value for name, value in without_own_settings().items() if name not in _OTHER_REPOSITORY}
        process = subprocess.Popen(
            [sys.executable, "-uPm", "stridewatch_runners.fleet.executor"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=variables | _GIT | {"CUDA_VISIBLE_DEVICES": self._card.uuid or ""},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
        reader = threading.Thread(target=self._log.follow, args=[process.stdout], daemon=True)
        reader.start()
        with suppress(BrokenPipeError):
            print(task.model_dump_json(), file=process.stdin, flush=True)
        return process, reader

    def _interrupted(self) -> bool:
        if self._lost:
            raise LeaseLost(self._lost)
        return self._must_leave()

    def _keep_lease(self) -> None:
        """The work goes on while the service is away, since it lengthens all leases when it is back."""
        while not self._over.wait(min(self._options.lease / 4, _LONGEST_SILENCE_S)):
            beat = Heartbeat(token=self._lease.token, number=self._log.number, log=self._log.chunk())
            try:
                self._client.send_heartbeat(self._lease.job_id, beat)
                self._log.sent()
            except StridewatchError as error:
                if isinstance(error, ServiceRefused) and error.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                    self._lost = error.detail
                    return

    def _ending(self, ending: str, message: str) -> Outcome:
        return Outcome.model_validate({"token": self._lease.token, "ending": ending, "message": message})
