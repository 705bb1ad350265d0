from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

import stridewatch_service.api  # noqa: F401  (declares the tables that refer to runs)
from stridewatch.errors import InputError
from stridewatch.moments import typed_moment
from stridewatch.wording import counted
from stridewatch_service.commands.database import DataDirOption, open_database
from stridewatch_service.database.connection import Database
from stridewatch_service.database.migrate import migrate, one_line_errors
from stridewatch_service.operations import backup, retention
from stridewatch_service.projects.models import Project

command = typer.Typer()

_AGE = "A span such as `90d`, or a date."


@command.command("backup")
def back_up(file: Annotated[Path, typer.Argument(help="The file to write.")], data_dir: DataDirOption = None) -> None:
    """Write the whole database to one file. The service may be running."""
    with open_database(data_dir, create=False) as database, one_line_errors():
        print(f"Backed up {_contents(backup.back_up(database.engine, file))} to {file}.")


@command.command()
def restore(
    file: Annotated[Path, typer.Argument(help="What `db backup` wrote.")], data_dir: DataDirOption = None
) -> None:
    """Load a backup into a new data folder or an empty database, of any version of PostgreSQL."""
    if not file.is_file():
        raise InputError(f"cannot read {file}: there is no such file")
    with open_database(data_dir) as database, one_line_errors():
        print(f"Restored {_contents(backup.restore(database.engine, file))}.")


@command.command()
def prune(
    samples_older_than: Annotated[str | None, typer.Option(help=f"Thin the samples of older runs. {_AGE}")] = None,
    branches_older_than: Annotated[
        str | None, typer.Option(help=f"Delete the runs of branches that have been idle for longer. {_AGE}")
    ] = None,
    project: Annotated[str | None, typer.Option(help="Default: every project.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the runs, and change nothing.")] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Give back space. History, tagged runs, alerts and the runs that they cite stay."""
    stale = typed_moment(branches_older_than, "--branches-older-than")
    old = typed_moment(samples_older_than, "--samples-older-than")
    if not (stale or old):
        raise InputError("give --samples-older-than, --branches-older-than or both")
    with open_database(data_dir, create=False) as database, one_line_errors():
        migrate(database.engine)
        project_id = None if project is None else _project_id(database, project)
        if stale:
            count = _each(database, project_id, retention.to_delete(stale), None if dry_run else retention.delete_run)
            print(f"{'Would delete' if dry_run else 'Deleted'} {counted(count, 'run')} of stale branches.")
        if old:
            wanted = retention.to_thin(old) & ~retention.to_delete(stale) if stale else retention.to_thin(old)
            count = _each(database, project_id, wanted, None if dry_run else retention.thin_run)
            print(f"{'Would thin' if dry_run else 'Thinned'} {counted(count, 'run')}.")


def _contents(manifest: backup.Manifest) -> str:
    return f"{counted(manifest.tables['runs'].rows, 'run')} of {counted(manifest.tables['projects'].rows, 'project')}"


def _project_id(database: Database, name: str) -> int:
    with database.sessions() as session:
        if (found := session.scalar(select(Project.id).where(Project.name == name))) is None:
            raise InputError(f"there is no project named {name!r}")
    return found


def _each(
    database: Database,
    project_id: int | None,
    wanted: ColumnElement[bool],
    act: Callable[[Session, int, ColumnElement[bool]], bool] | None,
) -> int:
    """How many runs were acted on or, with no `act`, would be."""
    with database.sessions() as session:
        run_ids = retention.find_runs(session, project_id, wanted)
    if act is None:
        return len(run_ids)
    done = 0
    for run_id in run_ids:
        with database.sessions.begin() as session:
            done += act(session, run_id, wanted)
    return done
