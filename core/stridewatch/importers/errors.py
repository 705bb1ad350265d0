"""The ways in which a file is refused."""

from stridewatch.errors import InputError


class Unrecognised(InputError):
    """The file holds no results in a known format. Inside a folder it is left out, and is no error."""


class NoMeasurements(InputError):
    """The tool ran and measured nothing. Inside a folder the file is left out, and is no error."""


class NeedsFlag(InputError):
    """The file can be read in more than one way. The message names the flag that settles it."""


class CutShort(InputError):
    def __init__(self, evidence: str) -> None:
        super().__init__(f"the file is cut short (truncated): {evidence}")


def quoted(value: object) -> str:
    """A piece of a file, short and harmless enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
