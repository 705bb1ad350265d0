"""Bringing a database to this release's schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from stridewatch.errors import InputError
from stridewatch_service.database.locks import Lock, hold


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "stridewatch_migrations:.")
    return config


def migrate(engine: Engine) -> None:
    """Upgrade in one transaction, one process at a time. A database from a later release is left untouched."""
    try:
        with engine.begin() as connection:
            hold(connection, Lock.START_UP)
            config = alembic_config(connection)
            known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
            if later := set(MigrationContext.configure(connection).get_current_heads()) - known:
                raise InputError(
                    f"the database is at revision {min(later)}, newer than this release knows: upgrade Stridewatch"
                )
            command.upgrade(config, "head")
    except DBAPIError as error:
        raise InputError(f"cannot use the database: {str(error.orig).splitlines()[0]}") from None
