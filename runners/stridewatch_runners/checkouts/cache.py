"""Folders that are built once, shared between the runners of a machine, and dropped when long unused."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stridewatch_runners.checkouts.locks import locked


class Cache:
    def __init__(self, root: Path, kept: int) -> None:
        self._root, self._kept = root, kept

    @contextmanager
    def folder(self, key: object, build: Callable[[Path], None]) -> Iterator[Path]:
        """`key` is JSON. `build` fills an empty folder; if it fails or is killed, the next use starts afresh."""
        self._root.mkdir(parents=True, exist_ok=True)
        path = self._root / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
        ready = path.with_suffix(".ready")
        with locked(path.with_suffix(".use"), shared=True):
            with locked(path.with_suffix(".build")):
                if not (ready.exists() and path.is_dir()):
                    self._remove(path)
                    self._make_room()
                    path.mkdir()
                    build(path)
                ready.touch()
            yield path

    def _make_room(self) -> None:
        folders = sorted((path for path in self._root.iterdir() if path.is_dir()), key=_last_used, reverse=True)
        for path in folders[self._kept - 1 :]:
            with suppress(BlockingIOError), locked(path.with_suffix(".use"), wait=False):
                self._remove(path)

    @staticmethod
    def _remove(path: Path) -> None:
        path.with_suffix(".ready").unlink(missing_ok=True)
        shutil.rmtree(path, ignore_errors=True)


def _last_used(path: Path) -> float:
    try:
        return path.with_suffix(".ready").stat().st_mtime
    except FileNotFoundError:
        return 0
