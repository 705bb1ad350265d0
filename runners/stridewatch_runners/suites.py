"""Where a suite's file is, found without importing it."""

import importlib.util
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.git import git

# Each built-in suite's folder under stridewatch_kernels/operators.
BUILT_IN = {name: name for name in ("index_add", "index_select", "mul", "peer", "softmax")} | {"transpose": "permute"}


def suite_path(suite: str) -> Path:
    if suite in BUILT_IN:
        package = importlib.util.find_spec("stridewatch_kernels")
        assert package is not None
        return Path(str(package.origin)).parent / "operators" / BUILT_IN[suite] / "suite.py"
    if not suite.endswith(".py"):
        raise InputError(f"there is no suite {suite!r}: give a .py file, or one of {', '.join(BUILT_IN)}")
    if not Path(suite).is_file():
        raise InputError(f"there is no suite file {suite}")
    return Path(suite).resolve()


def suite_label(suite: str) -> str:
    """What a run calls its suite, the same on any machine: a file goes by its path within its repository."""
    if suite in BUILT_IN:
        return suite
    path = suite_path(suite)
    try:
        return (git(path.parent, "rev-parse", "--show-prefix") + path.name)[-255:]
    except InputError:
        return path.name
