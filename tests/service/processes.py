"""Looking at and signalling the PostgreSQL that a test's own service started."""

import contextlib
import os
import signal
from pathlib import Path


def postmaster(data_dir):
    return int((data_dir / "postgres/postmaster.pid").read_text().split()[0])


def is_running(pid):
    """False too for a process that has died and not been reaped."""
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except (FileNotFoundError, ProcessLookupError):
        return False


def signal_postgres(data_dir, how):
    """Signal the server and all its children, as a power cut or a frozen machine would."""
    server = postmaster(data_dir)
    os.kill(server, signal.SIGSTOP)
    for pid in [*Path(f"/proc/{server}/task/{server}/children").read_text().split(), server]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), how)


def peak_memory(pid):
    """In MB."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
