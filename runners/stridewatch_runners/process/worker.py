"""The supervisor's handle on a worker, and on the process that forks a new one when it dies."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection
from typing import TypeVar

from stridewatch.errors import InputError
from stridewatch_runners.cases.case import Broken, Group, Outcome
from stridewatch_runners.process import protocol
from stridewatch_runners.process.protocol import Message

MessageT = TypeVar("MessageT", bound=Message)

# Importing a suite may build a CUDA extension.
LOAD_TIMEOUT_S = 900.0
_EXIT_TIMEOUT_S = 30.0
_FORKSERVER = "stridewatch_runners.process.forkserver"
_TAIL = 50_000
_SECRETS = re.compile(r"STRIDEWATCH_.*(TOKEN|SECRET|DATABASE_URL)", re.IGNORECASE)
_NOT_THEIRS = re.compile(r"/(torch|triton|stridewatch_runners)/|/lib/python3[.\d]+/(?!\w+-packages/)")
_DEFAULTS = {
    # A pool of compilers would outlive a worker that is killed.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    # Otherwise glibc's past decides whether an output costs page faults, and CPU times move with the case order.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "KINETO_LOG_LEVEL": "6",
}


class Worker(AbstractContextManager["Worker"]):
    """`number` counts the workers before the present one. `on_output` gets what the suite's code prints."""

    def __init__(
        self, start: protocol.Start, device: str | None, on_output: Callable[[str], object] | None = None
    ) -> None:
        self.number = -1
        self.device = device
        self.start, self.on_output = start, on_output
        self._abandoned = False
        self._pid: int | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._forwarded = self._step_began = 0
        self._spawn()

    @property
    def alive(self) -> bool:
        return self._pid is not None

    def send(self, request: Message) -> None:
        """Give a task to the worker, starting one if there is none."""
        if self._pid is None:
            self._fork()
        with suppress(OSError):
            request.send(self._connection)

    def receive(self, timeout: float) -> Message:
        try:
            message = protocol.receive(self._connection) if self._connection.poll(timeout) else None
        except (EOFError, OSError, ValueError, KeyError):
            outcome = _death("the worker was lost", self._last_output())
            self._respawn()
            raise Broken(outcome) from None
        self._forward_output()
        match message:
            case None:
                self.stop()
                reason = f"it did not finish within {timeout:.3g} s, and was stopped (see --timeout)"
                raise Broken(Outcome("crashed", "timeout", reason))
            case protocol.Exited():
                self._pid = None
                raise Broken(_death(_ending(message.code), self._last_output()))
            case protocol.Done(broken=Outcome() as outcome):
                self.stop()
                raise Broken(outcome)
            case protocol.Unusable():
                raise InputError(message.reason)
            case protocol.Step():
                self._step_began = message.printed
        return message

    def ask(self, request: Message, kind: type[MessageT]) -> MessageT:
        """Do a task that nothing can go on without."""
        self.send(request)
        return self._await(kind)

    def do(self, task: protocol.Task, timeout: float) -> protocol.Done:
        """Do a task that gives no results. Raises Broken if that is the end of the worker."""
        self.send(task)
        while not isinstance(message := self.receive(timeout), protocol.Done):
            pass
        if message.tainted:
            self.stop()
        return message

    def compile(self, group: Group, timeout: float) -> bool:
        """Whether the worker lived. A fault needs no report: measuring will meet it again."""
        try:
            return not self.do(protocol.Task(action="compile", group=group), timeout).tainted
        except Broken:
            return False

    def abandon(self) -> None:
        """From another thread: end whatever it is doing, which then raises KeyboardInterrupt there."""
        self._abandoned = True
        self._kill()
        self._parent.kill()

    def stop(self) -> None:
        """End the present worker. The next task gets a fresh one."""
        if self._pid is None:
            return
        self._kill()
        with suppress(EOFError, OSError, ValueError, KeyError):
            while self._connection.poll(_EXIT_TIMEOUT_S):
                if isinstance(protocol.receive(self._connection), protocol.Exited):
                    return
        self._respawn()

    def close(self) -> None:
        self._shut_down()
        self._log.close()

    def __exit__(self, *details: object) -> None:
        self.close()

    def _spawn(self) -> None:
        if self._abandoned:
            raise KeyboardInterrupt
        ours, theirs = socket.socketpair()
        inherited = {name: value for name, value in os.environ.items() if not _SECRETS.match(name)}
        with theirs:
            self._parent = subprocess.Popen(
                [sys.executable, "-Pum", _FORKSERVER, str(theirs.fileno()), self.device or "auto"],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=_DEFAULTS | inherited,
            )
        self._connection = Connection(ours.detach())

    def _fork(self) -> None:
        self._step_began = os.fstat(self._log.fileno()).st_size
        with suppress(OSError):
            self.start.send(self._connection)
        forked = self._await(protocol.Forked)
        self._pid, self.device = forked.pid, forked.device
        self._await(protocol.Done)
        self.number += 1

    def _await(self, kind: type[MessageT]) -> MessageT:
        try:
            while not isinstance(message := self.receive(LOAD_TIMEOUT_S), kind):
                pass
        except Broken as lost:
            raise InputError(f"cannot load {self.start.suite}: {' '.join(str(lost).split())}") from None
        return message

    def _kill(self) -> None:
        pid, self._pid = self._pid, None
        if pid is not None:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _shut_down(self) -> None:
        """Let the parent reap its worker, so that the card is free when this returns."""
        waiting = self._pid is not None
        self._kill()
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._parent.wait(_EXIT_TIMEOUT_S if waiting else 0)
        self._parent.kill()
        self._parent.wait()

    def _respawn(self) -> None:
        self._shut_down()
        self._spawn()

    def _forward_output(self) -> None:
        while self.on_output and (chunk := os.pread(self._log.fileno(), 2**20, self._forwarded)):
            self._forwarded += len(chunk)
            self.on_output(chunk.decode(errors="replace"))

    def _last_output(self) -> str:
        """The end of what the last step printed."""
        start = max(self._step_began, os.fstat(self._log.fileno()).st_size - _TAIL)
        return os.pread(self._log.fileno(), _TAIL, start).decode(errors="replace")


def _ending(code: int) -> str:
    if code >= 0:
        return f"the process exited with status {code}"
    hint = "; the machine may have run out of memory" if -code == signal.SIGKILL else ""
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    return f"the process died of {name} ({signal.strsignal(-code)}){hint}"


def _death(ending: str, output: str) -> Outcome:
    """A death, with the worker's last words and the line that Python was on."""
    words, _, stack = output.partition("Fatal Python error")
    frames = re.findall(r'File "(.*?)", line (\d+) in', stack)
    theirs = [(path, line) for path, line in frames if not _NOT_THEIRS.search(path)]
    place = "".join(f" at {path.rpartition('/')[2]}:{line}" for path, line in theirs[:1] if not path.startswith("<"))
    last = " ".join(words.strip().splitlines()[-3:])
    return Outcome("crashed", "fault", ending + place + (f": {last}" if last else ""))
