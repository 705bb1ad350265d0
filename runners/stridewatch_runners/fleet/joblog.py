"""A job's output on its way to the service. Of a long log the start and the end are kept."""

import re
import threading
from typing import IO

from stridewatch.schema.fleet import MAX_LOG, MAX_LOG_CHUNK

_END = MAX_LOG_CHUNK - 200
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class JobLog:
    def __init__(self) -> None:
        self.number = 0
        self._lock = threading.Lock()
        self._unsent = self._offered = self._end = ""
        self._room, self._dropped = MAX_LOG - 2 * MAX_LOG_CHUNK, 0

    def follow(self, stream: IO[str]) -> None:
        with stream:
            while line := stream.readline(2**16):
                self.write(line)

    def write(self, text: str) -> None:
        text = _UNPRINTABLE.sub("", text)
        with self._lock:
            self._unsent += text[: self._room]
            end, self._room = self._end + text[self._room :], max(self._room - len(text), 0)
            self._end, self._dropped = end[-_END:], self._dropped + max(len(end) - _END, 0)

    def chunk(self) -> str:
        """The same text until `sent` is called, since the service stores each number once."""
        with self._lock:
            if not self._offered:
                self._offered, self._unsent = self._unsent[:MAX_LOG_CHUNK], self._unsent[MAX_LOG_CHUNK:]
            return self._offered

    def sent(self) -> None:
        self.number += bool(self._offered)
        self._offered = ""

    def rest(self) -> str:
        """What was never sent, cut to one chunk."""
        with self._lock:
            text = self._offered + self._unsent + self._end
            dropped = self._dropped + max(len(text) - _END, 0)
            return (f"\n[stridewatch] {dropped:,} characters are left out here\n" if dropped else "") + text[-_END:]
