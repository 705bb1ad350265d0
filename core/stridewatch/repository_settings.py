"""What a repository says of itself: `stridewatch.toml`, or `[tool.stridewatch]` in `pyproject.toml`."""

import re
import tomllib
from pathlib import Path

from pydantic import Field, ValidationError

from stridewatch.errors import InputError, describe_invalid
from stridewatch.schema.base import Request
from stridewatch.schema.rules import Acceptance

OWN_FILE, SHARED_FILE = "stridewatch.toml", "pyproject.toml"


class RepositorySettings(Request):
    """`setup` fills a virtual environment, which commits with the same `inputs` share. `build` runs for each commit."""

    setup: str | None = None
    inputs: list[str] = Field(default_factory=list)
    build: str | None = None
    pythonpath: list[str] = Field(default_factory=list)
    accept: list[Acceptance] = Field(default_factory=list)


def settings_file(root: Path) -> Path:
    """The file that holds a repository's settings, or would."""
    own, shared = root / OWN_FILE, root / SHARED_FILE
    if own.exists() or not shared.is_file():
        return own
    try:
        return shared if "stridewatch" in tomllib.loads(shared.read_text(encoding="utf-8-sig")).get("tool", ()) else own
    except (OSError, ValueError, TypeError):  # reading it will say what is wrong
        return shared


def nearest_settings_file(folder: Path) -> Path:
    """That of a folder, or of the nearest above it that has one. The search ends at a checkout's root."""
    for each in (folder, *folder.parents):
        if (path := settings_file(each)).exists() or (each / ".git").exists():
            return path
    return folder / OWN_FILE


def read_settings(path: Path) -> RepositorySettings:
    try:
        return parse_settings(path.name, path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return RepositorySettings()
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path.name}: {error}") from None


def parse_settings(name: str, text: str) -> RepositorySettings:
    try:
        table = tomllib.loads(text)
        own = table.get("tool", {}).get("stridewatch", {}) if name == SHARED_FILE else table
        return RepositorySettings.model_validate(own)
    except ValidationError as error:
        problem = error.errors()[0]
        value = f", not {problem['input']!r:.80}" if problem["type"].endswith(("_type", "literal_error")) else ""
        raise InputError(f"{name}{_line(text, problem['loc'])}: {describe_invalid(error, 1)}{value}") from None
    except (ValueError, AttributeError, RecursionError) as error:
        last = f"at line {len(text.splitlines())}, the end of the file"
        raise InputError(f"cannot read {name}: {str(error).replace('at end of document', last)}") from None


def _line(text: str, location: tuple[int | str, ...]) -> str:
    """Where a value stands, if it is written in the usual way. The parser keeps no places."""
    start, keys = 0, [part for part in location if isinstance(part, str)]
    if location[:1] == ("accept",) and len(location) > 1 and isinstance(entry := location[1], int):
        headers = [match.start() for match in re.finditer(r"^[ \t]*\[\[[\w. ]*accept *\]\]", text, re.MULTILINE)]
        if entry >= len(headers):
            return ""
        start, text = headers[entry], text[: headers[entry + 1]] if entry + 1 < len(headers) else text
    key = re.compile(rf"^[ \t\[]*{re.escape(keys[-1])}\b", re.MULTILINE).search(text, start) if keys else None
    return f", line {text.count(chr(10), 0, key.start() if key else start) + 1}" if key or len(keys) > 1 else ""
