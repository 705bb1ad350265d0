"""What a check is asked about."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from stridewatch.ci.build import Build, as_sha
from stridewatch.ci.commit import current_commit
from stridewatch.ci.systems import find_build
from stridewatch.errors import InputError
from stridewatch.git import read_commit
from stridewatch.schema.run import Commit


@dataclass(frozen=True)
class Subject:
    """`sha` is abbreviated only where it was given so and git does not know it. `head` is the pull request's."""

    sha: str
    branch: str | None = None
    dirty: bool = False
    pull_request: int | None = None
    head: str | None = None


def find_subject(folder: Path, revision: str | None) -> Subject:
    """The commit that is checked out, or the one that is named, which needs no checkout if it is a sha."""
    if revision is None or revision == "HEAD":
        try:
            commit = current_commit(folder)
        except InputError as error:
            raise InputError(f"no commit is checked out here, so pass --commit SHA ({error})") from None
        build = find_build(commit, folder) or Build()
        return Subject(commit.sha, commit.branch, commit.dirty, commit.pull_request, build.head)
    if named := _named(folder, revision):
        build = find_build(named, folder) or Build()
        return Subject(named.sha, build.branch, False, build.pull_request, build.head)
    if re.fullmatch(r"[0-9a-fA-F]{7,63}", revision):
        return Subject(revision.lower())
    raise InputError(f"git does not know {revision!r} here, so --commit needs at least seven digits of a sha")


def _named(folder: Path, revision: str) -> Commit | None:
    with suppress(InputError):
        return read_commit(folder, revision)
    sha = as_sha(revision)
    return Commit(sha=sha, time=datetime.now(UTC)) if sha else None
