"""The commit under test."""

from pathlib import Path
from typing import Any

from stridewatch.ci.systems import find_build
from stridewatch.git import as_label, branch_of, read_commit
from stridewatch.schema.run import Commit


def current_commit(folder: Path) -> Commit:
    """The commit that is checked out in a folder, placed by the CI job if it is the one that the job builds.

    The sha is always that of the code in the folder, so for a pull request it may be a merge commit's.
    Raises InputError outside a repository.
    """
    commit = read_commit(folder)
    if (placed := placed_by_ci(commit, folder)) is None:
        commit.branch = as_label(commit.branch or branch_of(folder, commit.sha))
    return placed or commit


def named_commit(folder: Path, revision: str) -> Commit:
    """The commit that `--commit` names, placed by the CI job if it is the one that the job builds."""
    if revision == "HEAD":
        return current_commit(folder)
    commit = read_commit(folder, revision)
    return placed_by_ci(commit, folder) or commit


def placed_by_ci(commit: Commit, folder: Path) -> Commit | None:
    """The commit with the branch, base and pull request of the CI job that builds it, if this is one."""
    build = find_build(commit, folder)
    if build is None:
        return None
    place: dict[str, Any] = {"branch": as_label(build.branch), "base": build.base, "pull_request": build.pull_request}
    if (tag := as_label(build.tag)) and not commit.tags:  # a shallow clone may not have fetched it
        place["tags"] = [tag]
    return commit.model_copy(update=place)
