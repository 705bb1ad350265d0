"""The commit under test."""

from pathlib import Path

from stridewatch.ci.systems import find_build
from stridewatch.git import as_label, branch_of, read_commit
from stridewatch.schema.run import Commit


def current_commit(folder: Path) -> Commit:
    """The commit that is checked out in a folder, placed by the CI job if it is the one that the job builds.

    The sha is always that of the code in the folder, so for a pull request it may be a merge commit's.
    Raises InputError outside a repository.
    """
    commit = read_commit(folder)
    build = find_build(commit, folder)
    if build is None:
        commit.branch = as_label(commit.branch or branch_of(folder, commit.sha))
        return commit
    commit.branch, commit.base, commit.pull_request = as_label(build.branch), build.base, build.pull_request
    if (tag := as_label(build.tag)) and not commit.tags:  # a shallow clone may not have fetched it
        commit.tags = [tag]
    return commit
