"""Runs a program with the recorder in each of its Python processes."""

import os
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from stridewatch.errors import InputError
from stridewatch_runners.capture.gathering import Sighting
from stridewatch_runners.capture.inside.spool import FOLDER_VARIABLE, read_spool

_STARTUP = Path(__file__).parent / "inside" / "startup"
_POLL_S = 0.05
_GRACE_S = 5.0
_FIRST_CALL_S = 30.0


@dataclass(frozen=True)
class Recording:
    """`status` is the program's, as a shell gives it. None if it was stopped."""

    sightings: list[Sighting]
    status: int | None


def record(command: Sequence[str], seconds: float | None = None) -> Recording:
    with tempfile.TemporaryDirectory(prefix="stridewatch-capture-", ignore_cleanup_errors=True) as folder:
        path = os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")]))
        try:
            program = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path, FOLDER_VARIABLE: folder})
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
        status = _wait(program, Path(folder), seconds)
        return Recording([seen for spool in sorted(Path(folder).glob("*.calls")) for seen in _sightings(spool)], status)


def _wait(program: "subprocess.Popen[bytes]", folder: Path, seconds: float | None) -> int | None:
    """The seconds count from the first call, since importing and loading data may take longer than they do."""
    limit = float("inf") if seconds is None else seconds
    deadline, begun = time.monotonic() + max(limit, _FIRST_CALL_S), False
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    status = program.wait(_POLL_S)
                    return status if status >= 0 else 128 - status
                if not begun and any(folder.glob("*.calls")):
                    deadline, begun = time.monotonic() + limit, True
        _stop(program)
        return None
    finally:
        signal.signal(signal.SIGTERM, usual)


def _stop(program: "subprocess.Popen[bytes]") -> None:
    """End the program with all that it started, which a launcher may have put in sessions of their own."""
    family: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess):
        head = psutil.Process(program.pid)
        family = [head, *head.children(recursive=True)]
    for ending in (signal.SIGTERM, signal.SIGKILL):
        for process in family:
            with suppress(psutil.Error):
                process.send_signal(ending)
        with suppress(KeyboardInterrupt):
            family = psutil.wait_procs(family, _GRACE_S)[1]
    program.wait()


def _sightings(spool: Path) -> Iterator[Sighting]:
    descriptions: dict[int, dict[str, Any]] = defaultdict(dict)
    counts: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    times: dict[int, list[int]] = defaultdict(list)
    for tally, count, time_ns in read_spool(spool):
        descriptions[tally["entry"]] |= tally
        counts[tally["entry"]][tally["line"]] += count
        times[tally["entry"]] += [time_ns] if time_ns else []
    for entry, description in descriptions.items():
        time_us = min(times[entry], default=0) * sum(counts[entry].values()) / 1e3
        call, settings = description.get("call"), tuple(description.get("settings", ()))
        yield Sighting(description["name"], description["place"], counts[entry], time_us, call, settings)
