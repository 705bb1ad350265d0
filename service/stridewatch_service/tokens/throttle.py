"""A limit on failed sign-ins, by address."""

import threading
import time
from collections import Counter

from stridewatch_service.errors import TooManyAttempts

FAILURES_A_MINUTE = 60


class SignInThrottle:
    """Past the limit, only tokens that this process has seen work are looked up until the minute is over.

    So guessing stops, yet a guesser cannot lock out the CI that shares its proxy.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failures: Counter[str] = Counter()
        self._counting_since = time.monotonic()
        self._seen_working: set[bytes] = set()

    def admit(self, address: str, digest: bytes) -> None:
        with self._lock:
            if time.monotonic() - self._counting_since > 60:
                self._failures.clear()
                self._counting_since = time.monotonic()
            if self._failures[address] >= FAILURES_A_MINUTE and digest not in self._seen_working:
                raise TooManyAttempts(f"over {FAILURES_A_MINUTE} failed sign-ins in a minute; wait and try again")

    def record(self, address: str, digest: bytes, *, worked: bool) -> None:
        with self._lock:
            if worked:
                self._seen_working.add(digest)
            else:
                self._failures[address] += 1
