"""The CPU, as runs and runners alike know it."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def processor_model() -> str:
    with suppress(OSError):
        if named := re.search(r"^model name\s*:\s*(.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return " ".join(named[1].split())
    return f"{platform.machine() or 'unknown'} CPU"
