"""The commit that a file names, completed from the checkout only where the file says too little."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from stridewatch.git import find_commit
from stridewatch.importers.decoding.text import tidy
from stridewatch.importers.drafts import NamedCommit
from stridewatch.importers.errors import quoted
from stridewatch.importers.names import shorten
from stridewatch.importers.notes import Notes
from stridewatch.repositories import is_sha
from stridewatch.schema.run import Commit

_NO_COMMIT = {"", "unknown", "unversioned", "none", "null", "n/a"}
_NO_BRANCH = {"", "HEAD", "(detached head)", "(unknown)"}


@dataclass
class CommitFinder:
    """`unplaced` holds, for each commit that could not be completed, the reason."""

    notes: Notes
    unplaced: dict[str, str] = field(default_factory=dict)
    _from_git: dict[str, Commit | None] = field(default_factory=dict)

    def find(self, named: NamedCommit, measured: datetime | None) -> Commit | None:
        sha, time = tidy(named.sha), named.time or measured
        if sha.lower() in _NO_COMMIT:
            return None
        branch = shorten(named.branch or "", 255)
        stated: dict[str, Any] = {
            "branch": None if branch in _NO_BRANCH else branch.removeprefix("refs/heads/"),
            "dirty": named.dirty,
            "subject": shorten((named.subject or "").partition("\n")[0], 500),
        }
        stated = {name: value for name, value in stated.items() if value}
        self.notes.count("runs measured with uncommitted changes", named.dirty)
        if is_sha(sha.lower()) and time:
            if named.time is None:
                self.notes.say("the file does not say when its commit was made, so the time of measuring stands in")
            return Commit(sha=sha, time=time, **stated)
        if sha not in self._from_git:
            self._from_git[sha] = find_commit(Path.cwd(), sha)
        if known := self._from_git[sha]:
            return known.model_copy(update=stated)
        lack = "has no date (pass --date)" if is_sha(sha.lower()) else "is not a full sha"
        self.unplaced[sha] = f"the commit {quoted(sha)} {lack}, and the current folder's repository does not have it"
        self.notes.count("runs whose commit needs a full sha and a date, or a checkout that has it")
        return None
