"""One process's record, which is always on disk, so that no signal or crash loses it.

`NAME.calls` has a line of JSON for each tally: one distinct call from one source line. `NAME.tallies` is mapped
into memory, with two integers for each of those lines: the count, and the time of one call in nanoseconds, if known.
"""

import json
import mmap
import threading
import uuid
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

FOLDER_VARIABLE = "STRIDEWATCH_CAPTURE_SPOOL"
MOST_TALLIES = 2**20

_TALLY_BYTES = 16


class Spool:
    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{uuid.uuid4().hex}.calls"
        self._lock = threading.Lock()
        self._used = 0
        with self._path.with_suffix(".tallies").open("w+b") as file:
            file.truncate(MOST_TALLIES * _TALLY_BYTES)
            self._numbers = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    def open_tally(self, line: Mapping[str, Any]) -> int:
        with self._lock, self._path.open("a") as file:
            file.write(json.dumps(line) + "\n")
            self._used += 1
            return min(self._used, MOST_TALLIES) - 1

    def count(self, tally: int) -> None:
        self._numbers[2 * tally] += 1

    def took(self, tally: int, time_ns: int) -> None:
        self._numbers[2 * tally + 1] = time_ns

    def took_at_most(self, tally: int, time_ns: int) -> None:
        if not 0 < self._numbers[2 * tally + 1] <= time_ns:
            self.took(tally, time_ns)


def read_spool(path: Path) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Each line with its count and time. The process may have died while writing the last."""
    lines = path.read_text().split("\n")[:-1][:MOST_TALLIES]
    with path.with_suffix(".tallies").open("rb") as file:
        numbers = array("q", file.read(len(lines) * _TALLY_BYTES))
    return zip(map(json.loads, lines), numbers[::2], numbers[1::2], strict=True)
