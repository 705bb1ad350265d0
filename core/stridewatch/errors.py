"""The errors that a user can act on. The CLI prints each as one line and exits 2."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` and `detect` start without pydantic
    from pydantic import ValidationError


class StridewatchError(Exception):
    """A failure whose message names the cause."""


class InputError(StridewatchError):
    """A file, flag or setting that cannot be used as given."""


class ServiceUnreachable(StridewatchError):
    """The service is away or busy. The same request may succeed later."""


class ServiceRefused(StridewatchError):
    """The service answered with a problem document."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"the service answered {status}: {detail}")
        self.status = status
        self.detail = detail


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Start the message of any InputError with its subject, such as a file or a line."""
    try:
        yield
    except InputError as error:
        error.args = (f"{subject}: {error}",)
        raise


def field_path(location: tuple[int | str, ...]) -> str:
    """Spell a pydantic error location as `results[3].samples[0]`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in location).lstrip(".")


def describe_invalid(error: "ValidationError", most: int = 3) -> str:
    """Name the first few invalid fields on one line, without echoing their values."""
    problems = error.errors(include_input=False, include_url=False, include_context=False)
    parts = [
        ": ".join(filter(None, [field_path(problem["loc"]), problem["msg"].removeprefix("Value error, ")]))
        for problem in problems[:most]
    ]
    if len(problems) > most:
        parts.append(f"and {len(problems) - most} more")
    return "; ".join(parts)
