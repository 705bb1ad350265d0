"""Imports torch once, never touches the GPU, and forks one worker after another. A crash then costs no import."""

import faulthandler
import gc
import os
import resource
import signal
import sys
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

gc.disable()  # collecting would take a fifth of the time of torch's import
# ruff: noqa: E402

from stridewatch_runners.process.gpu import has_gpu
from stridewatch_runners.process.protocol import Exited, Forked, Start, receive
from stridewatch_runners.process.server import serve

_POLL_S = 0.05


def main(descriptor: int, wanted: str) -> None:
    supervisor = os.getppid()
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    device = "cuda" if wanted == "cuda" or (wanted == "auto" and _needs_gpu()) else "cpu"
    if device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
        with suppress(ImportError):
            import triton.runtime.interpreter  # noqa: F401
    gc.freeze()
    gc.enable()
    with suppress(EOFError, OSError):
        while True:
            # Anything but a start was meant for a worker that died before reading it.
            if isinstance(start := receive(connection), Start):
                pid = os.fork()
                if pid == 0:
                    _work(connection, start, device)
                Exited(code=_wait(pid, supervisor)).send(connection)


def _work(connection: Connection, start: Start, device: str) -> NoReturn:
    try:
        Forked(pid=os.getpid(), device=device).send(connection)
        faulthandler.enable(all_threads=False)
        serve(connection, start, device)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _wait(pid: int, supervisor: int) -> int:
    """Wait for a worker's exit code. One that hangs must not outlive a supervisor that was killed."""
    while True:
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        if os.getppid() != supervisor:
            os.kill(pid, signal.SIGKILL)
        time.sleep(_POLL_S)


def _needs_gpu() -> bool:
    """Asked in a child, since a process that has loaded the driver cannot fork workers that use it.

    A GPU that cannot be used counts, so that the worker says what is wrong with it.
    """
    if (pid := os.fork()) == 0:
        present = True
        try:
            present = has_gpu()
        finally:
            os._exit(0 if present else 1)
    return os.waitpid(pid, 0)[1] == 0


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
    os._exit(0)
