"""Where this machine keeps what can be made again."""

import os
from pathlib import Path


def default_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stridewatch"
