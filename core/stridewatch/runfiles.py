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

MAX_BYTES = 256 * 2**20
MAX_VALUES = 10_000_000
# A parsed value takes many times its bytes, so these are counted before anything is parsed.
_MOST = {"commas": (b",", MAX_VALUES), "lines": (b"\n", MAX_VALUES), "lists and objects": (b"[{", 3_000_000)}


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


def read_limited(path: Path) -> bytes:
    """A file's content, unpacked. It is refused as soon as the part read so far is past a limit."""
    chunks, size, counts = [], 0, dict.fromkeys(_MOST, 0)
    with unpacked(path) as file:
        while chunk := file.read(2**20):
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_BYTES:
                raise InputError(f"the file holds or unpacks to over {MAX_BYTES >> 20} MiB, which is the limit")
            for what, (marks, limit) in _MOST.items():
                counts[what] += sum(map(chunk.count, marks))
                if counts[what] > limit:
                    raise InputError(f"the file holds over {limit:,} {what}, which is the limit")
    return b"".join(chunks)


def read_run(path: Path) -> Run:
    with about(path):
        try:
            return Run.model_validate_json(read_limited(path))
        except ValidationError as error:
            raise InputError(f"not a valid run: {describe_invalid(error)}") from None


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
