"""Reading many files and folders, all before anything is stored."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.importers.errors import NoMeasurements, Unrecognised
from stridewatch.importers.options import Options
from stridewatch.importers.reading import Reading, read_file

_NEVER_RESULTS = {".git", ".hg", ".venv", "__pycache__", "node_modules"}
# Code and prose can quote results, or look like a table by chance.
_SOURCES = {
    *(".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".ipynb", ".py", ".rs", ".sh", ".ts"),
    *(".cfg", ".cmake", ".css", ".html", ".ini", ".md", ".rst", ".svg", ".toml", ".yaml", ".yml"),
}


@dataclass
class Batch:
    """Of a folder's files, `passed_over` are in no format and `empty` measured nothing. `problems` are refusals."""

    readings: list[Reading] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)
    empty: list[Path] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)


def read_all(paths: Iterable[Path], options: Options) -> Batch:
    batch = Batch()
    for given in paths:
        for path in _files(given, batch) if given.is_dir() else [given]:
            if path != given and path.suffix.lower() in _SOURCES:
                batch.passed_over.append(path)
                continue
            try:
                batch.readings.append(read_file(path, options))
            except InputError as error:
                if isinstance(error, Unrecognised) and path != given:
                    batch.passed_over.append(path)
                elif isinstance(error, NoMeasurements) and path != given:
                    batch.empty.append(path)
                else:
                    batch.problems.append(error)
    return batch


def _files(top: Path, batch: Batch) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        batch.problems.append(InputError(f"{error.filename}: cannot read it: {error.strerror}"))

    for folder, subfolders, names in os.walk(top, onerror=unreadable):
        subfolders[:] = sorted(set(subfolders) - _NEVER_RESULTS)
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))
