"""The CI systems, each by the variable that it sets.

A reader returns None unless the variables describe the commit that it is given: a job may have checked out
another commit, or another repository.
"""

import os
from collections.abc import Callable
from pathlib import Path

from stridewatch.ci.build import Build, Variables
from stridewatch.ci.systems import buildkite, github_actions, gitlab
from stridewatch.schema.run import Commit

_READERS: dict[str, Callable[[Variables, Commit, Path], Build | None]] = {
    "GITHUB_ACTIONS": github_actions.read,
    "GITLAB_CI": gitlab.read,
    "BUILDKITE": buildkite.read,
}


def find_build(commit: Commit, folder: Path) -> Build | None:
    builds = (read(os.environ, commit, folder) for name, read in _READERS.items() if os.environ.get(name) == "true")
    return next(filter(None, builds), None)
