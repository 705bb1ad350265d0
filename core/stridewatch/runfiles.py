"""Run files: one run as JSON, gzipped where the name ends in `.gz`."""

import gzip
import os
import zlib
from pathlib import Path

from pydantic import ValidationError

from stridewatch.errors import InputError, describe_invalid
from stridewatch.schema.run import Run

_GZIP_MAGIC = b"\x1f\x8b"


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if it is gzipped."""
    try:
        data = path.read_bytes()
        return gzip.decompress(data) if data.startswith(_GZIP_MAGIC) else data
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short or damaged: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_run(path: Path) -> Run:
    try:
        return Run.model_validate_json(read_bytes(path))
    except ValidationError as error:
        raise InputError(f"{path} is not a valid run: {describe_invalid(error)}") from None


def dump_run(run: Run) -> bytes:
    return run.model_dump_json(exclude_unset=True).encode()


def write_run(run: Run, path: Path) -> None:
    data = dump_run(run) + b"\n"
    write_whole(path, gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def write_whole(path: Path, data: bytes) -> None:
    """Write a file so that a crash leaves the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
            return
        with partial.open("wb") as file:
            file.write(data)
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"cannot write {path}: {error.strerror}") from None
