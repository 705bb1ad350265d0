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


def _execute(spec: Any) -> None:
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def _once_imported(name: str, then: Callable[[ModuleType], None]) -> None:
    from stridewatch_runners.capture.inside.imports import ImportWatcher

    def imported(module: ModuleType) -> None:
        watcher.stop()
        then(module)

    watcher = ImportWatcher(lambda wanted: wanted == name, imported)
    watcher.start()


def _record(torch: ModuleType) -> None:
    from stridewatch_runners.capture.inside.recorder import install
    from stridewatch_runners.capture.inside.spool import FOLDER_VARIABLE

    # A process may outlive the capture.
    if (folder := os.environ.get(FOLDER_VARIABLE)) and Path(folder).is_dir():
        _once_imported("triton", install(Path(folder)).watch_triton)


# By its path, since this Python need not have Stridewatch installed.
_execute(importlib.util.spec_from_file_location(_PACKAGE.name, _PACKAGE / "__init__.py"))
_once_imported("torch", _record)
sys.path[:] = [entry for entry in sys.path if Path(entry) != _HERE]
if _hidden := importlib.machinery.PathFinder.find_spec(__name__):
    _execute(_hidden)
