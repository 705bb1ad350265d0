"""A commit made ready to run: checked out, set up and built."""

import hashlib
import importlib.util
import os
import shlex
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.git import git
from stridewatch.repository_settings import RepositorySettings
from stridewatch_runners.checkouts import lfs
from stridewatch_runners.checkouts.cache import Cache
from stridewatch_runners.checkouts.faults import MachineFault
from stridewatch_runners.checkouts.recipe import read_recipe, within
from stridewatch_runners.sources.registry import find_source, is_file

_KEPT_TREES, _KEPT_ENVIRONMENTS = 24, 6
_CHECKOUT_TIMEOUT_S = 1800

Log = Callable[[str], None]


@dataclass(frozen=True)
class Tree:
    sha: str
    path: Path
    python: str
    variables: Mapping[str, str]

    def require(self, suite: str) -> None:
        if not is_file(suite):
            find_source(suite)
        elif not within(self.path, suite).is_file():
            raise InputError(f"the commit {self.sha[:8]} has no file {suite}")

    def run(self, what: str, command: Sequence[str], log: Log, folder: Path | None = None) -> None:
        """Run a command to its end. A failure raises InputError with its last line."""
        last = ""
        with subprocess.Popen(
            command,
            cwd=folder or self.path,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            assert process.stdout is not None
            for line in iter(partial(process.stdout.readline, 10_000), ""):
                log(line.rstrip("\n"))
                last = line.strip() or last
        if process.returncode == -signal.SIGKILL:
            raise MachineFault(f"{what} was killed; the machine may have run out of memory")
        if process.returncode == -signal.SIGTERM:
            raise MachineFault(f"{what} was told to stop")
        if process.returncode:
            reason = last.removeprefix("stridewatch: ")[-1000:] or f"exit status {process.returncode}"
            raise InputError(f"{what} failed at {self.sha[:8]}: {reason}")


@dataclass(frozen=True)
class Workshop:
    """Makes trees from the git folder `source`. Their `origin` is `url`, which relative submodules go by.

    Large files come from `private_url`, the spelling that has credentials, where there is one.
    """

    home: Path
    source: Path
    url: str
    variables: Mapping[str, str]
    log: Log
    environment: str = "default"
    private_url: str | None = None

    @contextmanager
    def tree(self, sha: str, *, trusted: bool = True) -> Iterator[Tree]:
        """Raises InputError where the commit does not build. One that is not `trusted` shares no environment."""
        key = [str(self.source), sha, self.environment, sys.prefix, sys.version]
        with ExitStack() as held:
            made: list[Tree] = []

            def build(folder: Path) -> None:
                self._check_out(folder / "tree", sha)
                made.append(self._equip(held, folder, sha, trusted))
                if command := read_recipe(made[0].path).build:
                    self.log(f"Building {sha[:8]}: {command}")
                    made[0].run("the build command", ["sh", "-ec", command], self.log)

            folder = held.enter_context(Cache(self.home / "trees", _KEPT_TREES).folder([*key, trusted], build))
            yield made[0] if made else self._equip(held, folder, sha, trusted)

    def _check_out(self, path: Path, sha: str) -> None:
        try:
            git(path.parent, "clone", "--quiet", "--shared", "--no-checkout", "--", str(self.source), path.name)
            # A shallow source lends no objects, and then a commit that is on no branch is not copied.
            git(path, "fetch", "--quiet", "--update-shallow", "--", str(self.source), sha, timeout=_CHECKOUT_TIMEOUT_S)
            git(path, "remote", "set-url", "--", "origin", self.url)
            git(path, *lfs.POINTERS_ONLY, "checkout", "--quiet", "--detach", sha, timeout=_CHECKOUT_TIMEOUT_S)
        except InputError as error:
            raise MachineFault(f"cannot check out {sha[:8]}: {error}") from None
        lfs.fill_in(path, self.private_url or self.url, self.home / "lfs")

    def _equip(self, held: ExitStack, folder: Path, sha: str, trusted: bool) -> Tree:
        """The tree with its environment, which is set up now if it is not there."""
        path = folder / "tree"
        recipe = read_recipe(path)
        if not (recipe.setup or recipe.build):
            return self._in(None, sha, path, recipe)
        own = folder / "venv"
        if not own.exists():
            _create_venv(own)
        if recipe.setup and recipe.inputs and trusted:
            _lend(own, held.enter_context(self._shared_venv(sha, path, recipe)) / "venv")
        elif recipe.setup and not (folder / "set-up").exists():
            self._set_up(self._in(own, sha, path, recipe), recipe.setup, path)
            (folder / "set-up").touch()
        return self._in(own, sha, path, recipe)

    @contextmanager
    def _shared_venv(self, sha: str, path: Path, recipe: RepositorySettings) -> Iterator[Path]:
        """Set up beside the input files alone, so that no one commit's code can end up in it."""
        files = {name: within(path, name) for name in recipe.inputs}
        if missing := next((name for name, file in files.items() if not file.is_file()), None):
            raise InputError(f"the commit {sha[:8]} has no file {missing}, which `inputs` names")
        digests = {name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in files.items()}

        def build(folder: Path) -> None:
            for name, file in files.items():
                (folder / "inputs" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, folder / "inputs" / name)
            _create_venv(folder / "venv")
            self._set_up(
                self._in(folder / "venv", sha, path, RepositorySettings()), str(recipe.setup), folder / "inputs"
            )

        key = [str(self.source), self.environment, sys.prefix, sys.version, recipe.setup, digests]
        with Cache(self.home / "environments", _KEPT_ENVIRONMENTS).folder(key, build) as folder:
            yield folder

    def _set_up(self, tree: Tree, command: str, folder: Path) -> None:
        self.log(f"Setting up for {tree.sha[:8]}: {command}")
        tree.run("the set-up command", ["sh", "-ec", command], self.log, folder)

    def _in(self, environment: Path | None, sha: str, path: Path, recipe: RepositorySettings) -> Tree:
        variables = {**self.variables, "STRIDEWATCH_ENVIRONMENT": self.environment, "PYTHONUNBUFFERED": "1"}
        if recipe.pythonpath:
            _prepend(variables, "PYTHONPATH", [within(path, name) for name in recipe.pythonpath])
        if environment is None:
            return Tree(sha, path, sys.executable, variables)
        lent = [(environment / "lent").readlink() / "bin"] if (environment / "lent").is_symlink() else []
        _prepend(variables, "PATH", [environment / "bin", *lent])
        return Tree(sha, path, str(environment / "bin" / "python"), variables | {"VIRTUAL_ENV": str(environment)})


def _prepend(variables: dict[str, str], name: str, paths: Sequence[Path]) -> None:
    variables[name] = os.pathsep.join(filter(None, [*map(str, paths), variables.get(name)]))


def _create_venv(path: Path) -> None:
    """An empty environment that falls back on the runner's own packages, so that torch is not installed again."""
    has_pip = importlib.util.find_spec("pip") is not None
    venv.create(path, symlinks=True, with_pip=not has_pip)
    own = [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]
    _add_site_folders(path, "zz-runner", own)
    if has_pip:
        # Or else `pip` would be the runner's, and install into the runner.
        for name in ("pip", "pip3"):
            (path / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(path / "bin/python"))} -m pip "$@"\n')
            (path / "bin" / name).chmod(0o755)


def _lend(own: Path, shared: Path) -> None:
    if not (own / "lent").is_symlink():
        _add_site_folders(own, "zz-lent", [str(_packages(shared))])
        (own / "lent").symlink_to(shared)


def _add_site_folders(environment: Path, name: str, folders: Sequence[str]) -> None:
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in folders]
    (_packages(environment) / f"{name}.pth").write_text("".join(lines))


def _packages(environment: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(environment), "platbase": str(environment)}))
