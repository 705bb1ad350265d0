"""Run files: one run as JSON, gzipped where the name ends in `.gz`."""

import contextlib
import gzip
import os
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from stridewatch.errors import InputError, about, describe_invalid
from stridewatch.schema.run import Run


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[BufferedIOBase]:
    """A file's content, gzipped or not. A failure to read it raises an InputError, which does not name the file."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the file is cut short (truncated) or damaged: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None


def read_run(path: Path) -> Run:
    with about(path), unpacked(path) as file:
        try:
            return Run.model_validate_json(file.read())
        except ValidationError as error:
            raise InputError(f"not a valid run: {describe_invalid(error)}") from None


def dump_run(run: Run) -> bytes:
    return run.model_dump_json(exclude_unset=True).encode()


def write_run(run: Run, path: Path) -> None:
    data = dump_run(run) + b"\n"
    write_whole(path, gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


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
