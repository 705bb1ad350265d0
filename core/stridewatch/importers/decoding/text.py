"""From a file to text."""

import codecs
import gzip
import re
import unicodedata
import zlib
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.importers.errors import CutShort, NeedsFlag, Unrecognised, quoted
from stridewatch.importers.notes import Notes
from stridewatch.runfiles import GZIP_MAGIC

MAX_BYTES = 256 * 2**20

_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff\ud800-\udfff]")
_FENCE = re.compile(r"^```[\w-]*[ \t]*$", re.MULTILINE)
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212", "''\"\"-----")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def read_text(path: Path, notes: Notes, encoding: str | None = None) -> str:
    """A file's text, unpacked if it is gzipped, with Unix line ends and no colour codes or code fence."""
    text = _decode(_read_bytes(path), notes, encoding)
    if len(_CONTROL.findall(_COLOUR.sub("", text[:4096]))) > 4 + len(text[:4096]) // 25:
        raise Unrecognised("the file is not text")
    text = text.replace("\ufeff", "").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = _COLOUR.sub("", text)
    if "```" in text:
        text = _FENCE.sub("", text)
    if not text or text.isspace():
        raise Unrecognised("the file is empty")
    return text


def tidy(text: str) -> str:
    """One spelling for names that look alike, so that resaving a file does not start new series."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", _COLOUR.sub("", text)))
        text = text.translate(_TYPOGRAPHY | _FULL_WIDTH)
    return " ".join(text.split())


def keyword(text: str) -> str:
    """A column's name or a fixed word, however it was typed: `GPU Name` and `gpuName` are `gpu_name`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?<!Py)(?=[A-Z][a-z])", "_", tidy(text)).lower()).strip("_")


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(GZIP_MAGIC)
            stream = gzip.GzipFile(fileobj=file) if packed else file
            data = bytearray()
            while chunk := stream.read(2**20):
                data += chunk
                if len(data) > MAX_BYTES:
                    raise InputError(f"the file {'unpacks to' if packed else 'holds'} over {MAX_BYTES >> 20} MiB")
    except EOFError:
        raise CutShort("its gzip stream does not end") from None
    except (zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the gzip stream is damaged: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    if data.startswith(_PACKED):
        raise Unrecognised("the file is a workbook or a zip archive; save it as CSV, or unpack it")
    return bytes(data)


def _decode(data: bytes, notes: Notes, chosen: str | None) -> str:
    evident = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None) or _unmarked_utf16(data)
    encoding = evident or chosen or "utf-8"
    try:
        return data.decode(encoding)
    except LookupError:
        raise InputError(f"--encoding {quoted(encoding)} is not a text encoding") from None
    except UnicodeError as error:
        if any(sign in str(error) for sign in ("unexpected end of data", "truncated data")):
            raise CutShort("it ends in the middle of a character") from None
        if evident or chosen:
            raise (Unrecognised if evident else NeedsFlag)(f"the file is not valid {encoding}") from None
    notes.say("the text is not UTF-8, and was read as Windows-1252; if names look wrong, pass --encoding")
    return data.decode("cp1252", errors="replace")


def _unmarked_utf16(data: bytes) -> str | None:
    even, odd = data[0:400:2], data[1:400:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    return "utf-16-be" if even.count(0) > len(even) / 2 > odd.count(0) else None
