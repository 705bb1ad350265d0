"""What git knows of a checkout's commit."""

import subprocess
from datetime import UTC, datetime
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.schema.run import Commit

_ANCESTORS = 200


def git(folder: Path, *arguments: str, timeout: float = 60) -> str:
    """Run git in a folder and return what it prints. A failure raises InputError with git's own words."""
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot run git: {error}") from None
    if done.returncode:
        raise InputError(f"git failed in {folder}: {' '.join(done.stderr.split()) or f'exit {done.returncode}'}")
    return done.stdout.strip()


def resolve(folder: Path, revision: str) -> str:
    """The full sha of a branch, tag or abbreviated commit."""
    return git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def read_commit(folder: Path, revision: str = "HEAD") -> Commit:
    """Describe a commit. The branch and the dirty flag are those of the checkout, so only HEAD has them."""
    sha = resolve(folder, revision)
    # The raw object names its parents even in a shallow clone, where `git log` shows none.
    header, _, message = git(folder, "cat-file", "commit", sha).partition("\n\n")
    fields = [line.split(" ") for line in header.splitlines()]
    ancestors = [line.split() for line in git(folder, "rev-list", "--parents", f"-n{_ANCESTORS}", sha).splitlines()]
    checked_out = revision == "HEAD"
    return Commit(
        sha=sha,
        parents=[field[1] for field in fields if field[0] == "parent"],
        branch=(git(folder, "branch", "--show-current") or None) if checked_out else None,
        time=datetime.fromtimestamp(next(int(field[-2]) for field in fields if field[0] == "committer"), UTC),
        dirty=checked_out and bool(git(folder, "status", "--porcelain", "--untracked-files=no")),
        subject=message.partition("\n")[0][:500],
        tags=git(folder, "tag", "--points-at", sha).splitlines()[:100],
        ancestry={line[0]: line[1:] for line in ancestors[1:] if len(line) > 1},
    )
