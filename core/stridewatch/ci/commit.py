"""The commit under test."""

from pathlib import Path

from stridewatch.git import read_commit
from stridewatch.schema.run import Commit


def current_commit(folder: Path) -> Commit:
    """The commit that is checked out in a folder. Raises InputError outside a repository."""
    return read_commit(folder)
