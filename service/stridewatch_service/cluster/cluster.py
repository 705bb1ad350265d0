"""Starting, sharing, watching and stopping the cluster in a data folder.

It listens on no port, only on a socket in a folder that its own account alone can enter. Several processes may
use one data folder: the first starts the cluster, and the last to leave stops it.
"""

import contextlib
import fcntl
import logging
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import URL

from stridewatch.errors import InputError
from stridewatch_service.cluster.account import Account
from stridewatch_service.cluster.binaries import copy_embedded, find_binaries
from stridewatch_service.cluster.postmaster import PID_FILE, Postmaster

log = logging.getLogger(__name__)

_ROLE = "stridewatch"
_LOG = "postgres.log"
_SOCKET_PREFIX = "stridewatch-socket-"
_OPTIONS = "-c listen_addresses= -c port=5432 -c fsync=on -c synchronous_commit=on -c jit=off"
_WATCH_EVERY = 1.0
_LONGEST_START = 600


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
        self.binaries = find_binaries(self._major() if self.files.exists() else None)
        self._socket_dir: Path | None = None

    @property
    def url(self) -> URL:
        query = {"host": str(self._socket_dir), "port": "5432"}
        return URL.create("postgresql+psycopg", _ROLE, database="postgres", query=query)

    def is_running(self) -> bool:
        """Waits for a server that is starting, recovering or stopping to get there."""
        deadline = time.monotonic() + _LONGEST_START
        while (server := Postmaster.read(self.files)) and server.is_alive():
            if server.ready:
                self._socket_dir = server.socket_dir
                return True
            if time.monotonic() > deadline:
                raise InputError(f"PostgreSQL is neither ready nor gone (see {self.data_dir / _LOG})")
            time.sleep(0.1)
        return False

    def ensure_running(self) -> None:
        if self.is_running():
            return
        if dead := Postmaster.read(self.files):
            self._socket_dir = self._socket_dir or dead.socket_dir
            (self.files / PID_FILE).unlink()
        if self._socket_dir and self._is_own(self._socket_dir):
            (self._socket_dir / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
        else:
            # Not under the data folder or $TMPDIR: a socket's path is limited to about 100 bytes.
            self._socket_dir = Path(tempfile.mkdtemp(prefix=_SOCKET_PREFIX, dir="/tmp"))
            self.account.take(self._socket_dir)
        if not self._pg_ctl("start", "-w", "-l", _LOG, "-o", f"{_OPTIONS} -k {self._socket_dir}"):
            raise InputError(f"PostgreSQL did not start: {self._last_complaint()} (see {self.data_dir / _LOG})")

    def stop(self) -> None:
        self._pg_ctl("stop", "-w", "-m", "fast")
        if self._socket_dir and self._is_own(self._socket_dir):
            shutil.rmtree(self._socket_dir, ignore_errors=True)

    def _is_own(self, socket_dir: Path) -> bool:
        """Anyone can make a folder under a name that a clean-up of /tmp has freed."""
        named = socket_dir.parent == Path("/tmp") and re.fullmatch(rf"{_SOCKET_PREFIX}\w+", socket_dir.name)
        return bool(named) and socket_dir.is_dir() and socket_dir.lstat().st_uid == self.files.stat().st_uid

    def _major(self) -> int:
        try:
            return int((self.files / "PG_VERSION").read_text())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise InputError(f"{self.files} is not a PostgreSQL cluster: give --data-dir another folder") from None

    def _claim_folder(self) -> None:
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if all(entry.name == "lost+found" for entry in self.data_dir.iterdir()):
            self.account.take(self.data_dir)
        if not self.account.can("-w", self.files if self.files.exists() else self.data_dir):
            raise InputError(
                f"the data folder {self.data_dir} cannot be reached or written by {self.account.name}, who runs "
                "PostgreSQL: give --data-dir a new folder whose parents that account may enter"
            )

    def initialize(self) -> None:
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
        variables = {"PGDATA": str(self.files), "PGCTLTIMEOUT": str(_LONGEST_START)}
        return self.account.run(command, self.data_dir, variables).returncode == 0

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
            if not cluster.files.exists():
                cluster.initialize()
            if not cluster.is_running():
                _refuse_unseen_server(cluster)
                cluster.ensure_running()
            use.enter_context(_locked(cluster.files, fcntl.LOCK_SH))
        yield
    finally:
        with contextlib.suppress(BlockingIOError, FileNotFoundError), _locked(cluster.data_dir, fcntl.LOCK_EX):
            use.close()
            with _locked(cluster.files, fcntl.LOCK_EX | fcntl.LOCK_NB):
                cluster.stop()


def _refuse_unseen_server(cluster: Cluster) -> None:
    """Another container's server cannot be seen from here, and a second one on its files would destroy them."""
    try:
        with _locked(cluster.files, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return
    except BlockingIOError:
        raise InputError(
            f"the data folder {cluster.data_dir} is in use, but its PostgreSQL is restarting or in another container"
        ) from None


@contextlib.contextmanager
def _watched(cluster: Cluster) -> Iterator[None]:
    """Start the cluster again if it dies."""
    leaving = threading.Event()

    def watch() -> None:
        complaint = None
        while not leaving.wait(_WATCH_EVERY):
            try:
                with _locked(cluster.data_dir, fcntl.LOCK_EX):
                    cluster.ensure_running()
                complaint = None
            except (InputError, OSError) as error:
                if complaint != (complaint := str(error)):
                    log.warning("the private cluster is down: %s", complaint)

    watcher = threading.Thread(target=watch, name="cluster", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join()
