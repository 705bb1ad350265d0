"""Repository URLs, revisions and suite names. They come from users and end up in git's arguments."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from stridewatch.errors import InputError

_HOST = r"(?:(?P<user>[^@/\s-][^@/\s]*)@)?(?P<host>[A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9A-Fa-f:]+\])"
_PATH = r"(?P<path>[\w~.][\w~.+%@/*-]*)"
_REMOTE_FORMS = (
    re.compile(rf"(?:https?|ssh|git)://{_HOST}(?P<port>:[0-9]{{1,5}})?/{_PATH}"),
    re.compile(rf"{_HOST}(?P<port>):(?!//)/?{_PATH}"),
)
AUDIT_SUITE = r"audit(:[^\W\d]\w*(\.[^\W\d]\w*)*){2}"

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NO_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-+/.]|[/.]$|^@$")


class UnsafeName(InputError, ValueError):
    """A URL, revision or suite name that is not handed to git."""


def repository_key(url: str) -> str:
    """What all spellings of one repository share: `github.com/acme/kernels`, or a path."""
    if _CONTROL.search(url):
        raise UnsafeName("a repository's URL cannot hold a control character")
    if (path := _local_path(url)) is not None:
        key = "/" + path.lstrip("/")
    elif found := _remote(url):
        key = f"{found['host'].lower()}{found['port'] or ''}/{found['path'].rstrip('/').removesuffix('.git')}"
    else:
        raise UnsafeName("a repository is an https, http, ssh, git or file URL, USER@HOST:PATH, or an absolute path")
    if ".." in unquote(key).split("/"):
        raise UnsafeName("a repository's URL cannot hold `..`")
    return posixpath.normpath(key).removesuffix("/.git")


def check_repository(url: str) -> str:
    """A URL that may be stored with a job, where everyone who reads the project sees it."""
    repository_key(url)
    if (found := _remote(url)) and found["user"] and (":" in found["user"] or url.startswith("http")):
        raise UnsafeName("a job's URL cannot hold credentials; give them to the runner's git")
    return url


def locate(text: str) -> str:
    """A repository as typed on a command line. A folder of this machine becomes its real path."""
    path = _local_path(text) or text
    with suppress(OSError):
        if text and not _CONTROL.search(path) and not _remote(text) and Path(path.removesuffix("*")).is_dir():
            return str(Path(path).resolve())
    return text


def allowed_url(allowed: Iterable[str], url: str) -> str | None:
    """The allow list's own spelling of a repository, or None. `PREFIX/*` allows those directly under a prefix."""
    key = repository_key(url)
    return next((_spelled(entry, key) for entry in allowed if key_allows(repository_key(entry), key)), None)


def key_allows(entry: str, key: str) -> bool:
    return key == entry or (entry.endswith("/*") and posixpath.dirname(key) == posixpath.dirname(entry))


def check_revision(name: str) -> str:
    if _NO_REF.search(name):
        raise UnsafeName("must be a commit's sha, or the name of a branch or tag")
    return name


def is_sha(revision: str | None) -> bool:
    """Whether a revision names one commit for good."""
    return re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", revision or "") is not None


def check_suite(name: str) -> str:
    """A built-in suite's name, an audit's, or a file's path within the repository, in its one spelling."""
    if re.fullmatch(AUDIT_SUITE, name):
        return name
    path = PurePosixPath(name)
    if _CONTROL.search(name) or path.is_absolute() or ".." in path.parts or str(path).startswith("-"):
        raise UnsafeName("must be a built-in suite, or the path of a .py file within the repository")
    if not (path.suffix in (".py", ".json") or path.name.endswith(".json.gz") or re.fullmatch(r"\w+", name)):
        raise UnsafeName("must be a built-in suite or audit:MODULE:CALLABLE, or end in .py or .json")
    return str(path)


def _local_path(url: str) -> str | None:
    if found := re.fullmatch(r"file://(?:localhost)?(/.*)", url):
        return None if _CONTROL.search(path := unquote(found[1])) else path
    return url if url.startswith("/") else None


def _remote(url: str) -> re.Match[str] | None:
    return next((found for form in _REMOTE_FORMS if (found := form.fullmatch(url))), None)


def _spelled(entry: str, key: str) -> str:
    return entry.removesuffix("*") + posixpath.basename(key) if entry.endswith("/*") else entry
