"""Starting, sharing, watching and stopping the cluster in a data folder.

It listens on no port, only on a socket in a folder that its own account alone can enter. Several processes may
use one data folder: the first starts the cluster, and the last to leave stops it.
"""

import contextlib
import fcntl
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import URL

from stridewatch.errors import InputError
from stridewatch_service.cluster.account import Account
from stridewatch_service.cluster.binaries import copy_embedded, find_binaries

log = logging.getLogger(__name__)

_ROLE = "stridewatch"
_LOG = "postgres.log"
_SOCKET_PREFIX = "stridewatch-socket-"
_OPTIONS = "-c listen_addresses= -c port=5432 -c fsync=on -c synchronous_commit=on -c jit=off"
_WATCH_EVERY = 2.0


def default_data_dir() -> Path:
    if os.geteuid() == 0:
        return Path("/var/lib/stridewatch")
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "stridewatch"


class Cluster:
    def __init__(self, data_dir: Path) -> None:
        self.data_dir = data_dir
        self.files = data_dir / "postgres"
        self.account = Account.for_cluster(self.files)
        self._claim_folder()
        version = self.files / "PG_VERSION"
        self.binaries = find_binaries(int(version.read_text()) if version.exists() else None)
        self._socket_dir: Path | None = None

    @property
    def url(self) -> URL:
        query = {"host": str(self._socket_dir), "port": "5432"}
        return URL.create("postgresql+psycopg", _ROLE, database="postgres", query=query)

    def ensure_running(self) -> None:
        if not self.files.exists():
            self._initialize()
        if self._pg_ctl("status"):
            self._socket_dir = Path((self.files / "postmaster.pid").read_text().splitlines()[4])
            return
        if self._socket_dir is None or not self._socket_dir.is_dir():
            # Not under the data folder or $TMPDIR: a socket's path is limited to about 100 bytes.
            self._socket_dir = Path(tempfile.mkdtemp(prefix=_SOCKET_PREFIX, dir="/tmp"))
            self.account.take(self._socket_dir)
        if not self._pg_ctl("start", "-w", "-t", "600", "-l", _LOG, "-o", f"{_OPTIONS} -k {self._socket_dir}"):
            raise InputError(f"PostgreSQL did not start: {self._last_complaint()} (see {self.data_dir / _LOG})")

    def stop(self) -> None:
        self._pg_ctl("stop", "-w", "-m", "fast")
        if self._socket_dir and self._socket_dir.name.startswith(_SOCKET_PREFIX):
            shutil.rmtree(self._socket_dir, ignore_errors=True)

    def _claim_folder(self) -> None:
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.data_dir.iterdir()):
            self.account.take(self.data_dir)
        if not self.account.can("-w", self.files if self.files.exists() else self.data_dir):
            raise InputError(
                f"the data folder {self.data_dir} cannot be reached or written by {self.account.name}, who runs "
                "PostgreSQL: give --data-dir a new folder whose parents that account may enter"
            )

    def _initialize(self) -> None:
        # Made aside and renamed, so that an interrupted first start leaves no half-made cluster.
        partial = self.data_dir / "postgres.partial"
        shutil.rmtree(partial, ignore_errors=True)
        command = [str(self.binaries.folder / "initdb"), "-U", _ROLE, "-A", "trust", "-E", "UTF8", "--locale=C"]
        done = self.account.run(command, self.data_dir, {"PGDATA": str(partial)})
        if done.returncode:
            raise InputError(f"initdb failed in {self.data_dir}: {' '.join(done.stderr.split())}")
        partial.rename(self.files)

    def _pg_ctl(self, *arguments: str) -> bool:
        # pg_ctl hands its arguments to a shell, so the user's path goes by the environment instead.
        command = [str(self.binaries.folder / "pg_ctl"), *arguments]
        return self.account.run(command, self.data_dir, {"PGDATA": str(self.files)}).returncode == 0

    def _last_complaint(self) -> str:
        with contextlib.suppress(OSError):
            for line in reversed((self.data_dir / _LOG).read_text(errors="replace").splitlines()[-20:]):
                if "FATAL:" in line or "PANIC:" in line:
                    return line.split(":  ", 1)[-1]
        return "no reason was logged"


@contextlib.contextmanager
def private_cluster(data_dir: Path) -> Iterator[Cluster]:
    """Keep the cluster in a data folder running, making it first if need be."""
    with contextlib.ExitStack() as stack:
        try:
            cluster = Cluster(data_dir.expanduser().resolve())
            if cluster.binaries.embedded and not cluster.account.can("-x", cluster.binaries.folder / "pg_ctl"):
                reachable = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stridewatch-", dir="/tmp")))
                reachable.chmod(0o755)
                cluster.binaries = copy_embedded(cluster.binaries, reachable)
            stack.enter_context(_shared_use(cluster))
        except OSError as error:
            raise InputError(f"cannot use the data folder {data_dir}: {error.strerror}") from None
        stack.enter_context(_watched(cluster))
        yield cluster


@contextlib.contextmanager
def _locked(folder: Path, kind: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _shared_use(cluster: Cluster) -> Iterator[None]:
    """The data folder's lock orders starts and stops. Each user holds a shared lock on the cluster's files."""
    use = contextlib.ExitStack()
    try:
        with _locked(cluster.data_dir, fcntl.LOCK_EX):
            cluster.ensure_running()
            use.enter_context(_locked(cluster.files, fcntl.LOCK_SH))
        yield
    finally:
        with contextlib.suppress(BlockingIOError, FileNotFoundError), _locked(cluster.data_dir, fcntl.LOCK_EX):
            use.close()
            with _locked(cluster.files, fcntl.LOCK_EX | fcntl.LOCK_NB):
                cluster.stop()


@contextlib.contextmanager
def _watched(cluster: Cluster) -> Iterator[None]:
    """Start the cluster again if it dies."""
    leaving = threading.Event()

    def watch() -> None:
        while not leaving.wait(_WATCH_EVERY):
            try:
                with _locked(cluster.data_dir, fcntl.LOCK_EX):
                    cluster.ensure_running()
            except (InputError, OSError, IndexError) as error:
                log.warning("the private cluster is down: %s", error)

    watcher = threading.Thread(target=watch, name="cluster", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join()
