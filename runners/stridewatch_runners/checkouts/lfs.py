"""Git LFS. A suite that is handed a pointer in place of its data would fail, or measure something else."""

from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.git import git
from stridewatch.repositories import repository_key
from stridewatch_runners.checkouts.faults import MachineFault

# Git's options for a checkout that leaves the pointers, whatever this account has set up.
POINTERS_ONLY = ("-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.required=false")
_TIMEOUT_S = 3600


def fill_in(checkout: Path, url: str, storage: Path) -> None:
    """Fetch a checkout's large files, if it has any. `url` may hold credentials, and is never written down."""
    if not (files := git(checkout, "ls-files", "--", ":(attr:filter=lfs)").splitlines()):
        return
    try:
        git(checkout, "lfs", "version")
    except InputError:
        raise MachineFault(f"the repository keeps {files[0]} in Git LFS, and this machine has no git-lfs") from None
    try:
        git(checkout, "lfs", "install", "--local", "--skip-repo")
        git(checkout, "config", "lfs.storage", str(storage))
        git(checkout, "-c", f"remote.source.url={url}", "lfs", "pull", "source", timeout=_TIMEOUT_S)
    except InputError as error:
        reason = str(error).replace(f"git failed in {checkout}: ", "").replace(url, repository_key(url))
        raise MachineFault(f"cannot fetch the files in Git LFS: {reason}") from None
