"""Giving each run the commit and branch that the service files it under."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from uuid import UUID

from stridewatch.ci.commit import current_commit, placed_by_ci
from stridewatch.errors import InputError
from stridewatch.git import find_commit
from stridewatch.importers.building.runs import at_commit
from stridewatch.importers.errors import quoted
from stridewatch.importers.notes import Notes
from stridewatch.importers.reading import Reading
from stridewatch.repositories import is_sha
from stridewatch.schema.run import Commit, Run


@dataclass
class Placer:
    """`revision`, `branch` and `date` are the user's flags. A dry run has no `default_branch`, and needs no commit."""

    revision: str | None = None
    branch: str | None = None
    date: datetime | None = None
    default_branch: str | None = None
    notes: Notes = field(default_factory=Notes)

    def place(self, readings: Iterable[Reading]) -> list[Run]:
        """The distinct runs of these files. Those to be posted come oldest first, so that each meets its past."""
        runs = []
        for reading in readings:
            if self.default_branch and len(reading.unplaced) > (1 if self.revision else 0):
                reason = next(iter(reading.unplaced.values()))
                raise InputError(f"{reading.path}: {reason}; import it from a checkout that does")
            runs += [self._place(run, reading.path) for run in reading.runs]
        distinct = _distinct(runs)
        self.notes.leave_out("runs that repeat another exactly", len(runs) - len(distinct))
        return sorted(distinct, key=_age) if self.default_branch else distinct

    def _place(self, run: Run, path: Path) -> Run:
        commit = run.commit
        if commit is None and self.revision:
            commit = self._named or self._unknown_to_git(self.revision, run, path)
        elif commit is None and self.default_branch:
            commit = self._checked_out
        elif commit and self.revision:
            self.notes.count("runs that keep the commit which their file names, whatever --commit says")
        if commit is None:
            return run
        if run.source == "imported" and (run.commit or self.revision):
            commit = self._off_the_default_branch(commit) or commit
        if run.commit is None:
            self.notes.count(f"runs that name no commit, filed under {commit.sha[:12]}")
        # A detached checkout or a measured run with no branch is not known to be on the default one.
        is_history = run.source == "imported" and (run.commit or self.revision) and not commit.pull_request
        branch = self.branch or commit.branch or (self.default_branch if is_history else None)
        if branch != commit.branch:
            if not self.branch:
                self.notes.count(f"runs that name no branch, filed under {branch} (see --branch)")
            commit = commit.model_copy(update={"branch": branch})
        return run if commit == run.commit else at_commit(run, commit)

    def _off_the_default_branch(self, commit: Commit) -> Commit | None:
        """A CI job's checkout is detached, so a tool names its commit and no branch. That must not become history."""
        placed = placed_by_ci(commit, Path.cwd())
        if placed is None or not (placed.pull_request or placed.branch not in (None, self.default_branch)):
            return None
        # The base of a merge is among its parents, which a tool's file does not list.
        known = None if commit.parents else find_commit(Path.cwd(), commit.sha)
        return placed_by_ci(commit.model_copy(update={"parents": known.parents}), Path.cwd()) if known else placed

    @cached_property
    def _checked_out(self) -> Commit:
        try:
            return current_commit(Path.cwd())
        except InputError as error:
            raise InputError(
                f"the results name no commit: pass --commit, or import them from their checkout ({error})"
            ) from None

    @cached_property
    def _named(self) -> Commit | None:
        return find_commit(Path.cwd(), self.revision or "HEAD")

    def _unknown_to_git(self, sha: str, run: Run, path: Path) -> Commit:
        if not is_sha(sha.lower()):
            raise InputError(
                f"--commit {quoted(sha)} is neither a full sha nor known to the current folder's repository"
            )
        time = self.date or run.time
        if time is None:
            raise InputError(f"neither {path} nor the current folder's repository dates commit {sha[:12]}: pass --date")
        return Commit(sha=sha, time=time)


def _distinct(runs: list[Run]) -> list[Run]:
    by_id: dict[UUID, Run] = {}
    for run in runs:
        if by_id.setdefault(run.id, run) != run:
            raise InputError(f"two different runs have the id {run.id}")
    return list(by_id.values())


def _age(run: Run) -> tuple[float, float]:
    return run.commit.time.timestamp() if run.commit else 0.0, run.time.timestamp() if run.time else 0.0
