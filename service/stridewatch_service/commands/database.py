"""Reaching the database that the flags and settings name."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from stridewatch.errors import InputError
from stridewatch_service.cluster.cluster import default_data_dir, private_cluster
from stridewatch_service.config import service_settings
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
def open_database(data_dir: Path | None, *, create: bool = True) -> Iterator[Database]:
    with contextlib.ExitStack() as stack:
        if given := service_settings().database_url:
            url = parse_url(given.get_secret_value())
        else:
            folder = (data_dir or default_data_dir()).expanduser()
            if not create and not os.path.isdir(folder / "postgres"):  # noqa: PTH112  (Path's raises if access is denied)
                raise InputError(f"there is no database in {folder}: give --data-dir, or set STRIDEWATCH_DATABASE_URL")
            url = stack.enter_context(private_cluster(folder)).url
        database = Database(url)
        stack.callback(database.engine.dispose)
        yield database
