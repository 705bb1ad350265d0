"""A limit on failed sign-ins, by address."""

import math
import threading
from collections import Counter

from cachetools import TTLCache

from stridewatch_service.errors import TooManyAttempts

FAILURES_A_MINUTE = 60


class SignInThrottle:
    """Once an address has tried too many wrong tokens, only those that this process has seen work are looked up.

    So guessing stops, yet a guesser cannot lock out the CI that shares its proxy. A runner that keeps sending one
    revoked token is not guessing, and has only that token refused.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failures: TTLCache[str, Counter[bytes]] = TTLCache(math.inf, ttl=60)
        self._seen_working: set[bytes] = set()

    def admit(self, address: str, digest: bytes) -> None:
        with self._lock:
            failed = self._failures.get(address, Counter())
            if max(len(failed), failed[digest]) >= FAILURES_A_MINUTE and digest not in self._seen_working:
                raise TooManyAttempts(f"over {FAILURES_A_MINUTE} failed sign-ins in a minute; wait and try again")

    def record(self, address: str, digest: bytes, *, worked: bool) -> None:
        with self._lock:
            if worked:
                self._seen_working.add(digest)
            else:
                self._seen_working.discard(digest)
                self._failures.setdefault(address, Counter())[digest] += 1
