"""Reading what a user hands in, gzipped or not, and refusing it early if it is too large."""

import contextlib
import gzip
import sys
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from stridewatch.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_VALUES = 10_000_000
# A parsed value takes many times its bytes, so these are counted before anything is parsed.
_MOST = {
    "commas": ([b","], MAX_VALUES),
    "lines": ([b"\n"], MAX_VALUES),
    "lists and objects": ([b"[", b"{"], 3_000_000),
    "keys": ([b'":'], 5_000_000),
}
_WIDEST_OBJECT = 200_000  # keys. Validation keeps an error for each that it does not know


@contextlib.contextmanager
def unpacked(path: Path | None) -> Iterator[BufferedIOBase]:
    """A file's content, or with None standard input's. A failure raises an InputError, which does not name the file."""
    try:
        with open(path or sys.stdin.fileno(), "rb", closefd=path is not None) as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the file is cut short (truncated) or damaged: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None


def read_limited(path: Path | None, scale: int = 1) -> bytes:
    """The content, unpacked. It is refused as soon as the part read so far is past `scale` times a limit."""
    chunks, size, counts = [], 0, dict.fromkeys(_MOST, 0)
    with unpacked(path) as file:
        while chunk := file.read(2**20):
            chunks.append(chunk)
            if (size := size + len(chunk)) > scale * MAX_BYTES:
                raise InputError(f"the file holds or unpacks to over {scale * MAX_BYTES >> 20} MiB, which is the limit")
            for what, (marks, limit) in _MOST.items():
                counts[what] += sum(map(chunk.count, marks))
                if counts[what] > scale * limit:
                    raise InputError(f"the file holds over {scale * limit:,} {what}, which is the limit")
    return b"".join(chunks)


def limited_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for `json`."""
    if len(pairs) > _WIDEST_OBJECT:
        raise InputError(f"a JSON object has {len(pairs):,} keys, and the limit is {_WIDEST_OBJECT:,}")
    return dict(pairs)
