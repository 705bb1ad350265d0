"""Reaching the database that the flags and settings name."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from stridewatch_service.cluster.cluster import default_data_dir, private_cluster
from stridewatch_service.config import ServiceSettings
from stridewatch_service.database.connection import Database, parse_url

DataDirOption = Annotated[
    Path | None,
    typer.Option(
        "--data-dir",
        help="Where the private PostgreSQL cluster lives, unless $STRIDEWATCH_DATABASE_URL is set. "
        "Default: ~/.local/share/stridewatch, or /var/lib/stridewatch for root.",
    ),
]


@contextlib.contextmanager
def open_database(data_dir: Path | None) -> Iterator[Database]:
    with contextlib.ExitStack() as stack:
        if given := ServiceSettings().database_url:
            url = parse_url(given.get_secret_value())
        else:
            url = stack.enter_context(private_cluster(data_dir or default_data_dir())).url
        database = Database(url)
        stack.callback(database.engine.dispose)
        yield database
