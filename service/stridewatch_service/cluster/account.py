"""The account that the cluster runs under. PostgreSQL refuses root, so root borrows an unprivileged one."""

import contextlib
import os
import pwd
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stridewatch.errors import InputError

_UNPRIVILEGED = ("stridewatch", "nobody")


@dataclass(frozen=True)
class Account:
    """`borrowed` is None where this process's own account serves."""

    borrowed: pwd.struct_passwd | None

    @classmethod
    def for_cluster(cls, cluster: Path) -> "Account":
        if os.geteuid() != 0:
            return cls(None)
        with contextlib.suppress(OSError, KeyError):
            if owner := cluster.stat().st_uid:
                return cls(pwd.getpwuid(owner))
        for name in _UNPRIVILEGED:
            with contextlib.suppress(KeyError):
                return cls(pwd.getpwnam(name))
        raise InputError("PostgreSQL cannot run as root, and there is no account `stridewatch` or `nobody`")

    @property
    def name(self) -> str:
        return self.borrowed.pw_name if self.borrowed else "this user"

    def take(self, path: Path) -> None:
        if self.borrowed:
            os.chown(path, self.borrowed.pw_uid, self.borrowed.pw_gid)

    def can(self, test: str, path: Path) -> bool:
        """Whether test(1), such as `-w`, holds for this account."""
        return self.run(["/bin/sh", "-c", 'test "$1" "$2"', "sh", test, path], Path("/")).returncode == 0

    def run(
        self, command: Sequence[str | Path], cwd: Path, variables: Mapping[str, str] = {}
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=cwd,
            env={"PATH": os.defpath, "LC_ALL": "C", **variables},
            user=self.borrowed.pw_uid if self.borrowed else None,
            group=self.borrowed.pw_gid if self.borrowed else None,
            extra_groups=[] if self.borrowed else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            start_new_session=True,
            check=False,
        )
