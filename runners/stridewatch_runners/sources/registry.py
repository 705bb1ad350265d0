"""Every source, by the names that it answers to. Nothing here imports one."""

import importlib.util
import re
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.git import git
from stridewatch.repositories import AUDIT_SUITE

_NAMESAKES = ("cumsum", "index_add", "index_select", "layer_norm", "mul", "peer", "softmax", "sum")
# Each built-in suite's folder under stridewatch_kernels/operators.
BUILT_IN = {name: name for name in _NAMESAKES} | {"transpose": "permute"}

AUDIT = "audit:"
AUDIT_DTYPES = ("float32", "float16", "bfloat16")
_CALLS_FILE = r".*\.json(\.gz)?"

# The names of a source's suites, and the module of this package whose `load(name, device)` returns the `Suite`.
SOURCES = {
    AUDIT_SUITE: "audit.source",
    "|".join([r".*\.py", *BUILT_IN]): "operator_file",
    _CALLS_FILE: "captured",
}


def find_source(suite: str) -> str:
    """The module that loads a suite."""
    for names, module in SOURCES.items():
        if re.fullmatch(names, suite, re.DOTALL):
            if is_file(suite) and not Path(suite).is_file():
                raise InputError(f"there is no suite file {suite}")
            return f"{__package__}.{module}"
    if is_audit(suite):
        target = suite.removeprefix(AUDIT)
        raise InputError(f"an audit takes MODULE:CALLABLE, such as flag_gems:enable, and {target!r} is not that")
    raise InputError(f"there is no suite {suite!r}: give a .py file, a calls file, or one of {', '.join(BUILT_IN)}")


def is_audit(suite: str) -> bool:
    return suite.startswith(AUDIT)


def is_file(suite: str) -> bool:
    return (suite.endswith(".py") and not is_audit(suite)) or is_calls_file(suite)


def is_calls_file(suite: str) -> bool:
    return re.fullmatch(_CALLS_FILE, suite, re.DOTALL) is not None and not is_audit(suite)


def suite_path(suite: str) -> Path:
    """The file of a suite that has one."""
    find_source(suite)
    if is_file(suite):
        return Path(suite).resolve()
    package = importlib.util.find_spec("stridewatch_kernels")
    assert package is not None
    return Path(str(package.origin)).parent / "operators" / BUILT_IN[suite] / "suite.py"


def suite_label(suite: str) -> str:
    """What a run calls its suite, the same on any machine: a file goes by its path within its repository."""
    if not is_file(suite):
        return suite
    path = suite_path(suite)
    try:
        return (git(path.parent, "rev-parse", "--show-prefix") + path.name)[-255:]
    except InputError:
        return path.name
