"""Run files: one run as JSON, gzipped where the name ends in `.gz`."""

import contextlib
import gzip
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from stridewatch.errors import InputError, about, describe_invalid
from stridewatch.inputs import limited_object, read_limited
from stridewatch.schema.run import Run

ModelT = TypeVar("ModelT", bound=BaseModel)


def read_run(path: Path) -> Run:
    with about(path):
        return parse_as(Run, read_limited(path), "a valid run")


def parse_as(model: type[ModelT], data: bytes, what: str) -> ModelT:
    """A file's JSON as a model. The error says that it is not `what`, and why."""
    try:
        # Pydantic's own parser aborts the process where memory runs out.
        return model.model_validate(json.loads(data, object_pairs_hook=limited_object))
    except ValidationError as error:
        raise InputError(f"not {what}: {describe_invalid(error)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"not {what}: it cannot be read as JSON: {error}") from None


def dump_run(run: Run) -> bytes:
    return run.model_dump_json(exclude_unset=True).encode()


def write_run(run: Run, path: Path) -> None:
    data = dump_run(run) + b"\n"
    write_whole(path, gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def writable(path: Path) -> Path:
    """Make a file's folder, and find out now if it cannot be written, and not after minutes of work."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not os.access(path if path.exists() and not path.is_file() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")
    return path


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file so that a crash leaves the old content or the new, never a part."""
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            # Such as /dev/stdout, which must be written through and never replaced.
            with path.open("wb") as file:
                yield file
            return
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        with partial.open("wb") as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
