"""Counts one process's distinct calls by source line, and times them."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from stridewatch_runners.capture.inside.device_clock import DeviceClock
from stridewatch_runners.capture.inside.spool import Spool

_MOST_CALLS = 100_000
# A first call loads its kernel, so the last of a few is kept.
_TIMED_ON_A_GPU = 3
_OVERFLOW = "calls past the limit"


@dataclass(slots=True)
class Entry:
    """One distinct call. `description` has its `name` and `place`, and a `call` if it can be replayed."""

    description: dict[str, Any]
    tallies: dict[str, int] = field(default_factory=dict)
    timed: int = 0


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.entries: dict[Hashable, Entry] = {}

    @cached_property
    def spool(self) -> Spool:
        return Spool(self._folder)

    @cached_property
    def clock(self) -> DeviceClock:
        return DeviceClock(self.spool.took)

    def add(self, key: Hashable, description: dict[str, Any]) -> Entry:
        if len(self.entries) >= _MOST_CALLS:
            key, description = (_OVERFLOW, description["place"]), {"name": _OVERFLOW, "place": description["place"]}
        return self.entries.setdefault(key, Entry(description))

    def run(
        self, entry: Entry, line: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Make the call. One that raises is not counted."""
        place = entry.description["place"]
        if place is None:
            return function(*args, **kwargs)
        if place == "cuda":
            start = self.start_on_gpu(entry)
            result = function(*args, **kwargs)
            self.stop_on_gpu(entry, line, start)
            return result
        began = time.perf_counter_ns()
        result = function(*args, **kwargs)
        elapsed = time.perf_counter_ns() - began
        self.spool.took_at_most(self._count(entry, line), elapsed)
        return result

    def start_on_gpu(self, entry: Entry) -> Any:
        if self.clock.pending:
            self.clock.collect()
        return self.clock.start() if entry.timed < _TIMED_ON_A_GPU else None

    def stop_on_gpu(self, entry: Entry, line: str, start: Any) -> None:
        self._count(entry, line)
        if start is not None:
            entry.timed += 1
            self.clock.stop(min(entry.tallies.values()), start)

    def finish(self) -> None:
        # A program that ends on a fault of the device has said so itself.
        with suppress(RuntimeError):
            if "clock" in vars(self):
                self.clock.collect(wait=True)

    def _count(self, entry: Entry, line: str) -> int:
        if (tally := entry.tallies.get(line)) is None:
            news = {} if entry.tallies else entry.description
            tally = entry.tallies[line] = self.spool.open_tally({"entry": id(entry), "line": line} | news)
        self.spool.count(tally)
        return tally
