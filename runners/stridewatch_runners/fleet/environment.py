"""What the code under test is given of the runner's environment."""

import ctypes
import os
import sys
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

_PASSED = (
    *("HOME", "LANG", "LC_*", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER", "XDG_CACHE_HOME"),
    *("CC", "CXX", "CPATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "MAX_JOBS", "PYTHONPATH", "PYTHONUSERBASE"),
    *("CUBLAS_*", "CUDA_*", "NVIDIA_*", "OMP_*", "PYTORCH_*", "TORCH*", "TRITON_*", "SSL_CERT_*"),
)
_SECRET_WORDS = ("TOKEN", "SECRET", "PASSWORD", "API_KEY")
_PR_SET_DUMPABLE = 4


def without_own_settings() -> dict[str, str]:
    """All but `STRIDEWATCH_*`, with a search path that holds in any folder."""
    variables = {name: value for name, value in os.environ.items() if not name.upper().startswith("STRIDEWATCH_")}
    if paths := variables.get("PYTHONPATH"):
        variables["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in paths.split(os.pathsep))
    return variables


def for_code_under_test(also: Iterable[str]) -> dict[str, str]:
    """`also` holds further names or globs. The service's token is never among them."""

    def passes(name: str) -> bool:
        usual = any(fnmatchcase(name, glob) for glob in _PASSED) and not any(word in name for word in _SECRET_WORDS)
        return usual or any(fnmatchcase(name, glob) for glob in also)

    return {name: value for name, value in without_own_settings().items() if passes(name)}


def hide_memory() -> None:
    """Keep other processes of this account from reading this one's environment and memory. Root still can."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
