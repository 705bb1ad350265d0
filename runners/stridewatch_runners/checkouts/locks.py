"""Locks on files of the work folder. The kernel lets go of them when their holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stridewatch_runners.checkouts.faults import MachineFault


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Raises BlockingIOError where it may not wait and another process has the lock."""
    # NFS grants an exclusive lock only on a file that is open for writing, and a shared one only for reading.
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise
        except OSError as error:
            raise MachineFault(f"cannot lock {path} ({error.strerror}): choose a --work-dir that has flock") from None
        yield
    finally:
        os.close(descriptor)
