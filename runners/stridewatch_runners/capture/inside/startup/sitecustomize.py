"""Python runs this as it starts, since `capture` puts its folder on PYTHONPATH. It waits for torch to be imported."""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

_HERE = Path(__file__).parent
_PACKAGE = _HERE.parents[2]


class _AfterImport:
    """An import finder that finds nothing itself, and calls `then` once a module has been imported."""

    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self._name, self._then = name, then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name:
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, others), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_tell(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name and self in sys.meta_path:
                sys.meta_path.remove(self)
                self._then(module)

        spec.loader.exec_module = execute_and_tell
        return spec


def _after_import(name: str, then: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        then(sys.modules[name])
    else:
        sys.meta_path.insert(0, _AfterImport(name, then))


def _execute(spec: Any) -> None:
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def _record(torch: ModuleType) -> None:
    # By its path, since this Python need not have Stridewatch installed.
    if _PACKAGE.name not in sys.modules:
        _execute(importlib.util.spec_from_file_location(_PACKAGE.name, _PACKAGE / "__init__.py"))
    from stridewatch_runners.capture.inside.recorder import install
    from stridewatch_runners.capture.inside.spool import FOLDER_VARIABLE

    if folder := os.environ.get(FOLDER_VARIABLE):
        _after_import("triton", install(Path(folder)).watch_triton)


_after_import("torch", _record)
sys.path[:] = [entry for entry in sys.path if Path(entry) != _HERE]
if _hidden := importlib.machinery.PathFinder.find_spec(__name__):
    _execute(_hidden)
