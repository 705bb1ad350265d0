"""A suite that is a Python file of operators: the user's own, or a built-in one."""

import importlib.util
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

import torch

from stridewatch.errors import InputError
from stridewatch.operators import KEEPING_MISTAKES, Operator
from stridewatch_runners.measure.checking.exceptions import describe_error
from stridewatch_runners.sources.registry import is_file, suite_path
from stridewatch_runners.sources.suite import Suite

_MODULE = "stridewatch_suite"


def load(name: str, device: torch.device) -> Suite:
    path = suite_path(name)
    folders = [path.parent, Path.cwd()] if is_file(name) else []
    sys.path[:0] = map(str, folders)
    keeping = KEEPING_MISTAKES.set(True)
    try:
        module = _execute(path)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {name}: {' '.join(describe_error(error).split())}") from None
    finally:
        KEEPING_MISTAKES.reset(keeping)
    found: dict[Operator, str] = {}
    for expression, operator in _operators(module):
        found.setdefault(operator, expression)
    if not found:
        raise InputError(f"{name} defines no stridewatch.Operator: assign one to a name, or put several in a list")
    expressions = list(found.values())
    return Suite(list(found), lambda at: (importlib.util.decode_source(path.read_bytes()), expressions[at]))


def _execute(path: Path) -> ModuleType:
    # Compiled afresh: cached bytecode goes by size and whole seconds, and misses a quick checkout.
    spec = importlib.util.spec_from_file_location(_MODULE, path)
    assert spec is not None
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _operators(module: ModuleType) -> Iterator[tuple[str, Operator]]:
    for name, value in vars(module).items():
        if isinstance(value, Operator):
            yield name, value
        elif isinstance(value, list | tuple | dict):
            items = value.items() if isinstance(value, Mapping) else enumerate(value)
            yield from ((f"{name}[{key!r}]", item) for key, item in items if isinstance(item, Operator))
