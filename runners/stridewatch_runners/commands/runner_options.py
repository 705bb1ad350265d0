"""What `runner` and `fleet` share."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from stridewatch.cli.output import plain
from stridewatch.errors import InputError
from stridewatch.repositories import UnsafeName, locate, repository_key

AllowOption = Annotated[
    list[str], typer.Option("--allow-repo", help="A repository whose code may run here, or PREFIX/*. Repeatable.")
]
LabelOption = Annotated[list[str] | None, typer.Option("--label", help="What jobs can ask for. Repeatable.")]
PassEnvOption = Annotated[
    list[str] | None, typer.Option("--pass-env", help="A further variable, or a glob, for the code under test.")
]
WorkDirOption = Annotated[
    Path | None, typer.Option(help="For clones, environments and the spool. Default: ~/.cache/stridewatch.")
]


def allow_list(entries: list[str]) -> list[str]:
    """A folder is listed as typed and by its real path, since a job may name either."""
    urls = [*map(locate, entries), *(entry for entry in entries if entry.startswith(("/", "file://")))]
    for url in urls:
        try:
            repository_key(url)
        except UnsafeName as error:
            raise InputError(f"--allow-repo: {error}") from None
    return list(dict.fromkeys(urls))


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))


def log_to_terminal() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_PlainFormatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger = logging.getLogger("stridewatch_runners")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
