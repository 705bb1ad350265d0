"""Compression of the JSON that is stored whole."""

import zstandard


def pack(data: bytes) -> bytes:
    # Most of it is digits, where higher levels find nothing more.
    return zstandard.compress(data, 1)


def unpack(data: bytes) -> bytes:
    return zstandard.decompress(data)
