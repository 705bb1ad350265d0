"""Bringing a database to this release's schema."""

import contextlib
from collections.abc import Iterator

import psycopg
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError

from stridewatch.errors import InputError
from stridewatch_service.database.locks import Lock, hold


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "stridewatch_migrations:.")
    return config


def revision_of(connection: Connection) -> str | None:
    """None for a database that Stridewatch has never used."""
    return MigrationContext.configure(connection).get_current_revision()


def refuse_unknown(connection: Connection, revision: str | None, of: str) -> None:
    known = {script.revision for script in ScriptDirectory.from_config(alembic_config(connection)).walk_revisions()}
    if revision is not None and revision not in known:
        raise InputError(f"{of} is at revision {revision}, newer than this release knows: upgrade Stridewatch")


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Within the connection's transaction, one process at a time."""
    hold(connection, Lock.START_UP)
    if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
        raise InputError(f"the database's encoding is {encoding}: create it with ENCODING 'UTF8'")
    refuse_unknown(connection, revision_of(connection), "the database")
    command.upgrade(alembic_config(connection), revision)


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, psycopg.Error) as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0]
        raise InputError(f"cannot use the database: {reason}") from None


def migrate(engine: Engine) -> None:
    """Upgrade in one transaction. A database from a later release is left untouched."""
    with one_line_errors(), engine.begin() as connection:
        upgrade(connection)
