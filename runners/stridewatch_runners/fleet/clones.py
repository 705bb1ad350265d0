"""The runner's own copy of a repository, and what it says of a job's commit."""

import hashlib
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.git import git, is_step_of, merge_base, read_commit, resolve
from stridewatch.repositories import is_sha, repository_key
from stridewatch.schema.fleet import Lease
from stridewatch.schema.run import Commit
from stridewatch_runners.checkouts.faults import MachineFault, NeedsApproval
from stridewatch_runners.checkouts.locks import locked

_FETCH_TIMEOUT_S = 3600
_OWN_HEAD = "refs/stridewatch/head"
# What only those who may push to the repository can move. A fork's commits are under refs/pull.
_TRUSTED = ("refs/heads", "refs/tags", _OWN_HEAD)
_PULL_REFS = ("refs/pull/{}/head", "refs/merge-requests/{}/head")


@dataclass(frozen=True)
class Found:
    commit: Commit
    trusted: bool


class Clone:
    """A bare clone. `url` is the allow list's spelling, which may hold credentials and is never written down."""

    def __init__(self, home: Path, url: str) -> None:
        self._url = url
        self.path = home / "clones" / hashlib.sha256(repository_key(url).encode()).hexdigest()[:16]
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def find(self, lease: Lease) -> Found:
        """Fetch a job's commit. Raises NeedsApproval for one that only a fork has."""
        work = lease.work
        with locked(self.path.with_suffix(".lock")):
            own_branch = self._update()
            sha = self._locate(lease, own_branch)
            trusted = self.is_trusted(sha)
            if not (trusted or lease.approved):
                raise NeedsApproval(sha)
            named = work.branch or (own_branch if work.commit is None and not work.pull_request else None)
            named = named or (work.commit if work.commit and self._tip(work.commit) == sha else None)
            if named and not work.pull_request and merge_base(self.path, sha, f"refs/heads/{named}") != sha:
                raise InputError(f"the commit {sha[:8]} is not on the branch {named}")
            branch = named or self._branch_of(sha, lease.default_branch, bool(work.pull_request))
            place = {"branch": branch, "pull_request": work.pull_request}
            if branch != lease.default_branch or work.pull_request:
                place["base"] = merge_base(self.path, sha, f"refs/heads/{lease.default_branch}")
            return Found(Commit.model_validate(read_commit(self.path, sha).model_dump() | place), trusted)

    def is_trusted(self, sha: str) -> bool:
        containing = ("for-each-ref", "--count=1", "--contains", sha, *_TRUSTED)
        return bool(self._resolve(sha) and git(self.path, *containing, timeout=600))

    def _update(self) -> str | None:
        """Returns the branch that the repository's own HEAD is on."""
        try:
            listing = ("ls-remote", "--symref", "--", self._url, "HEAD", "refs/heads/*")
            head = git(self.path.parent, *listing, timeout=_FETCH_TIMEOUT_S)
            self._prepare("sha256" if re.search(r"^[0-9a-f]{64}\t", head, re.MULTILINE) else "sha1")
            lines = [line.removesuffix("\tHEAD") for line in head.splitlines() if line.endswith("\tHEAD")]
            own = [f"+HEAD:{_OWN_HEAD}"] if any(map(is_sha, lines)) else []
            git(self.path, "update-ref", "-d", _OWN_HEAD)
            self._fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", *own)
        except InputError as error:
            reason = re.sub(r"^git failed in .*?: ", "", str(error))
            raise MachineFault(f"cannot fetch: {reason.replace(self._url, repository_key(self._url))}") from None
        branches = [line.removeprefix("ref: refs/heads/") for line in lines if line.startswith("ref: refs/heads/")]
        return branches[0] if own and branches else None

    def _prepare(self, hashes: str) -> None:
        """A repository can fetch only from one whose objects are named by the same hash."""
        if not (self.path / "ready").exists() or git(self.path, "rev-parse", "--show-object-format") != hashes:
            shutil.rmtree(self.path, ignore_errors=True)
            self.path.mkdir()
            git(self.path, "init", "--bare", "--quiet", f"--object-format={hashes}")
            # Checkouts borrow its objects, so none may be pruned.
            git(self.path, "config", "gc.pruneExpire", "never")
            (self.path / "ready").touch()
        # No other git is at work here, so these are from one that was killed.
        for stale in [*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")]:
            stale.unlink()

    def _fetch(self, *refspecs: str) -> None:
        options = ("--quiet", "--prune", "--update-shallow", "--no-write-fetch-head", "--no-auto-gc")
        git(self.path, "fetch", *options, "--", self._url, *refspecs, timeout=_FETCH_TIMEOUT_S)

    def _locate(self, lease: Lease, own_branch: str | None) -> str:
        work = lease.work
        pulled = self._fetch_pull(work.pull_request) if work.pull_request else None
        if work.commit and work.commit != "HEAD":
            if is_sha(work.commit) and not self._resolve(work.commit):
                with suppress(InputError):
                    self._fetch(work.commit)
            sha, what = self._tip(work.commit) or self._resolve(work.commit), f"commit, branch or tag {work.commit}"
        elif work.pull_request:
            sha, what = pulled, f"pull request {work.pull_request}"
        elif branch := work.branch or own_branch:
            sha, what = self._tip(branch), f"branch {branch}"
        else:
            sha, what = self._resolve(_OWN_HEAD) or self._tip(lease.default_branch), "commits"
        if sha is None:
            raise InputError(f"{work.repo} has no {what}")
        return sha

    def _fetch_pull(self, number: int) -> str | None:
        for name in (form.format(number) for form in _PULL_REFS):
            with suppress(InputError):
                self._fetch(f"+{name}:{name}")
                return self._resolve(name)
        return None

    def _branch_of(self, sha: str, default: str, pull_request: bool) -> str | None:
        """A commit of the default branch's own line is that branch's, though others have it too."""
        listed = git(self.path, "for-each-ref", "--format=%(refname:strip=2)", "--contains", sha, "refs/heads")
        branches = listed.splitlines()
        others = sorted((name for name in branches if name != default), key=lambda name: self._tip(name) != sha)
        on_default = default in branches and not pull_request
        if on_default and (not others or is_step_of(self.path, sha, f"refs/heads/{default}")):
            return default
        return others[0] if others else None

    def _tip(self, branch: str) -> str | None:
        return self._resolve(f"refs/heads/{branch}")

    def _resolve(self, revision: str) -> str | None:
        with suppress(InputError):
            return resolve(self.path, revision)
        return None
