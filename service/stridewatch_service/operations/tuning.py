"""Settings of the process itself, for a service whose threads share one interpreter."""

import ctypes
import gc
import platform
import sys

_M_ARENA_MAX = -8


def tune_process() -> None:
    """Call once everything is imported, and before any thread starts."""
    # A run is tens of thousands of objects with no cycles, which the collector would otherwise walk again and again.
    gc.freeze()
    gc.set_threshold(50_000, 5, 5)
    # A request gives up the interpreter at each query, and waits this long to get it back from a run being judged.
    sys.setswitchinterval(0.002)
    # glibc gives each thread a heap of its own, and each heap keeps the most that it ever held.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
