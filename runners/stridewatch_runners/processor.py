"""The CPU's model, which names its device in runs and on runners alike."""

import platform
import re
from contextlib import suppress
from pathlib import Path


def processor_model() -> str:
    with suppress(OSError):
        if named := re.search(r"^model name\s*:\s*(.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return " ".join(named[1].split())
    return f"{platform.machine() or 'unknown'} CPU"
