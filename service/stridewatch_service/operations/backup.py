"""Backups that need no pg_dump, and so move between any two versions of PostgreSQL.

A backup is a zip file: `manifest.json`, and each table's rows in COPY's binary format. The schema is not in it.
A restore has the migrations build the schema of the manifest's revision, loads the rows, and migrates onwards.
"""

import os
import shutil
import tempfile
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal

from psycopg import sql
from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, Engine, inspect, text

from stridewatch.errors import InputError
from stridewatch_service.database.bulk import driver_of
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.database.migrate import refuse_unknown, revision_of, upgrade

_MANIFEST = "manifest.json"
_FOREIGN_KEYS = text("""
    SELECT relname, conname, pg_get_constraintdef(pg_constraint.oid)
    FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid
    WHERE contype = 'f' AND relname = ANY(:tables) AND pg_table_is_visible(conrelid)
""")
_SEQUENCES = text("""
    SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = current_schema() AND last_value IS NOT NULL
""")


class Table(BaseModel):
    columns: list[str]
    rows: int


class Manifest(BaseModel):
    format: Literal["stridewatch-backup-1"]
    revision: str
    time: datetime
    tables: dict[str, Table]
    sequences: dict[str, int]


def back_up(engine: Engine, path: Path) -> Manifest:
    """One moment of a database that may be in use. The file appears whole or not at all, for its owner alone."""
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a file")
    try:
        with tempfile.TemporaryDirectory(prefix=".stridewatch-backup-", dir=path.parent) as folder:
            partial = Path(folder) / "partial"
            partial.touch(mode=0o600)
            with partial.open("wb") as file:
                manifest = _write(engine, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return manifest


def restore(engine: Engine, path: Path) -> Manifest:
    """Into an empty database, in one transaction."""
    try:
        with zipfile.ZipFile(path) as archive, engine.begin() as connection:
            manifest = Manifest.model_validate_json(archive.read(_MANIFEST))
            hold(connection, Lock.START_UP)
            if revision_of(connection) is not None:
                raise InputError("the database is already in use: restore into a new data folder or an empty database")
            refuse_unknown(connection, manifest.revision, str(path))
            upgrade(connection, manifest.revision)
            _load(connection, archive, manifest)
            upgrade(connection)
    except (zipfile.BadZipFile, KeyError, EOFError, ValidationError):
        raise InputError(f"{path} is damaged, or is not a Stridewatch backup") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return manifest


def _tables(connection: Connection) -> list[str]:
    return sorted(set(inspect(connection).get_table_names()) - {"alembic_version"})


def _copy(table: str, columns: list[str], direction: Literal["TO STDOUT", "FROM STDIN"]) -> sql.Composed:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    return sql.SQL("COPY {} ({}) {} (FORMAT binary)").format(sql.Identifier(table), names, sql.SQL(direction))


def _write(engine: Engine, file: IO[bytes]) -> Manifest:
    snapshot = engine.execution_options(isolation_level="REPEATABLE READ")
    with snapshot.begin() as connection, zipfile.ZipFile(file, "w") as archive:
        if (revision := revision_of(connection)) is None:
            raise InputError("the database holds nothing of Stridewatch's to back up")
        tables = {name: _write_table(connection, archive, name) for name in _tables(connection)}
        manifest = Manifest(
            format="stridewatch-backup-1",
            revision=revision,
            time=datetime.now(UTC),
            tables=tables,
            sequences={name: value for name, value in connection.execute(_SEQUENCES)},  # noqa: C416
        )
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _write_table(connection: Connection, archive: zipfile.ZipFile, name: str) -> Table:
    columns = [column["name"] for column in inspect(connection).get_columns(name)]
    with driver_of(connection).cursor() as cursor, archive.open(f"{name}.copy", "w", force_zip64=True) as member:
        with cursor.copy(_copy(name, columns, "TO STDOUT")) as rows:
            for row in rows:
                member.write(row)
        return Table(columns=columns, rows=cursor.rowcount)


def _load(connection: Connection, archive: zipfile.ZipFile, manifest: Manifest) -> None:
    driver, tables = driver_of(connection), [name for name in _tables(connection) if name in manifest.tables]
    # With the foreign keys set aside the order of tables does not matter, and each key is checked in one pass.
    keys = connection.execute(_FOREIGN_KEYS, {"tables": tables}).all()
    for table, key, _ in keys:
        driver.execute(sql.SQL("ALTER TABLE {} DROP CONSTRAINT {}").format(*map(sql.Identifier, (table, key))))
    for table in tables:
        statement = _copy(table, manifest.tables[table].columns, "FROM STDIN")
        with archive.open(f"{table}.copy") as member, driver.cursor().copy(statement) as rows:
            shutil.copyfileobj(member, rows)
        driver.execute(sql.SQL("ANALYZE {}").format(sql.Identifier(table)))
    for table, key, definition in keys:
        add = sql.SQL("ALTER TABLE {} ADD CONSTRAINT {} ").format(*map(sql.Identifier, (table, key)))
        driver.execute(add + sql.SQL(definition))
    for sequence, value in manifest.sequences.items():
        driver.execute("SELECT setval(to_regclass(quote_ident(%s)), %s)", (sequence, value))
