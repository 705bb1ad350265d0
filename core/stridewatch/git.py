"""What git knows of a checkout's commit."""

import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.schema.run import Commit

_ANCESTORS = 200
_LONGEST_LABEL = 255
_LOCAL, _ORIGIN = "refs/heads/", "refs/remotes/origin/"
_USUAL_DEFAULTS = ("main", "master")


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
        branch=as_label(git(folder, "branch", "--show-current")) if checked_out else None,
        time=datetime.fromtimestamp(next(int(field[-2]) for field in fields if field[0] == "committer"), UTC),
        dirty=checked_out and bool(git(folder, "status", "--porcelain", "--untracked-files=no")),
        subject=message.partition("\n")[0][:500],
        tags=[tag[:_LONGEST_LABEL] for tag in git(folder, "tag", "--points-at", sha).splitlines()[:100]],
        ancestry={line[0]: line[1:] for line in ancestors[1:] if len(line) > 1},
    )


def find_commit(folder: Path, revision: str) -> Commit | None:
    with suppress(InputError):
        return read_commit(folder, revision[:_LONGEST_LABEL])
    return None


def as_label(name: str | None) -> str | None:
    """A branch's or tag's name as a run can hold it. Git allows longer ones, and bytes that are not text."""
    return name.encode(errors="replace").decode()[:_LONGEST_LABEL] if name else None


def merge_base(folder: Path, sha: str, *others: str | None) -> str | None:
    """Where a commit left the first of `others` that this clone can relate it to. A shallow one may know of none."""
    for other in filter(None, others):
        with suppress(InputError):
            return git(folder, "merge-base", "--end-of-options", sha, other)
    return None


def branch_of(folder: Path, sha: str) -> str | None:
    """The branch that a detached commit was made on: the default one if it is a step of it, else the only other."""
    # Other remotes are left out, since a fork's `main` is not this project's.
    listed = git(folder, "for-each-ref", f"--contains={sha}", "--format=%(refname)", _LOCAL, _ORIGIN).splitlines()
    names = {ref: ref.removeprefix(_LOCAL).removeprefix(_ORIGIN) for ref in listed if ref != f"{_ORIGIN}HEAD"}
    default = git(folder, "for-each-ref", "--format=%(symref)", f"{_ORIGIN}HEAD").removeprefix(_ORIGIN)
    trunks = [default] if default else _USUAL_DEFAULTS
    for ref, name in names.items():
        if name in trunks and is_step_of(folder, sha, ref):
            return name
    others = set(names.values()).difference(trunks)
    if len(others) != 1:
        return None
    name = others.pop()
    return name if any(is_step_of(folder, sha, ref) for ref in names if names[ref] == name) else None


def is_step_of(folder: Path, sha: str, ref: str) -> bool:
    """Whether a branch that contains a commit once stood at it, rather than taking it in by a merge."""
    later = git(folder, "rev-list", "--first-parent", "--parents", f"{sha}..{ref}", "--").splitlines()
    return not later or later[-1].split()[1:2] == [sha]


def default_branch(folder: Path) -> str | None:
    """As the clone of a folder has it from `origin`. Failing that, a usual name that it has, or its only branch."""
    try:
        listed = git(folder, "for-each-ref", "--format=%(refname) %(symref)", _LOCAL, _ORIGIN).splitlines()
        own = git(folder, "branch", "--show-current")
    except InputError:
        return None
    refs = dict(line.partition(" ")[::2] for line in listed)
    if pointed := refs.pop(f"{_ORIGIN}HEAD", ""):
        return as_label(pointed.removeprefix(_ORIGIN))
    for place in (_ORIGIN, _LOCAL):
        if usual := [name for name in _USUAL_DEFAULTS if place + name in refs]:
            return usual[0]
    # A clone that fetched one branch says nothing of the others.
    alone = refs.keys() <= {_LOCAL + own} and not git(folder, "remote")
    return as_label(own) if alone else None


def remote_commit(url: str, name: str) -> tuple[str, str | None]:
    """The commit of a branch, tag or other ref in a repository that need not be cloned, and the branch if it is one."""
    refs: dict[str, str] = {}
    head = None
    for line in git(Path.cwd(), "ls-remote", "--symref", "--", url, name, f"{name}^{{}}").splitlines():
        value, _, ref = line.partition("\t")
        if not value.startswith("ref: "):
            refs[ref] = value
        elif ref == name:
            head = value.removeprefix(f"ref: {_LOCAL}")
    for ref, branch in (
        (_LOCAL + name, name),
        (f"refs/tags/{name}^{{}}", None),
        (f"refs/tags/{name}", None),
        (name, head),
    ):
        if ref in refs:
            return refs[ref], branch
    raise InputError(f"{url} has no branch or tag named {name}")
