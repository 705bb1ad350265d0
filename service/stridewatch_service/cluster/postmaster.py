"""What PostgreSQL's own lock file says of the server that wrote it."""

from dataclasses import dataclass
from pathlib import Path

import psutil

PID_FILE = "postmaster.pid"


@dataclass(frozen=True)
class Postmaster:
    pid: int
    socket_dir: Path | None
    ready: bool

    @classmethod
    def read(cls, files: Path) -> "Postmaster | None":
        """None where no server has the cluster, or had it when it died. A server fills the file in as it starts."""
        try:
            lines = [*(files / PID_FILE).read_text(errors="replace").splitlines(), *[""] * 8]
        except FileNotFoundError:
            return None
        pid = int(lines[0]) if lines[0].isdecimal() else 0
        return cls(pid, Path(lines[4]) if lines[4] else None, lines[7].strip() == "ready")

    def is_alive(self) -> bool:
        """PostgreSQL itself takes for a server any process with that id: one that nobody has reaped, or a stranger
        that got the id after a container's restart. It would then refuse to start for ever.
        """
        try:
            return self.pid != 0 and "postgres" in "".join(psutil.Process(self.pid).cmdline()[:1])
        except psutil.NoSuchProcess:
            return False
