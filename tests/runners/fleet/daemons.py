"""Real runner processes, and a repository whose `stridewatch bench` answers at once, with no torch to import."""

import os
import subprocess
import sys
from pathlib import Path

from tests.service.fleet.stand_in import queue
from tests.service_fixtures import eventually

_BENCH = """
import json, os, pathlib, sys, time, uuid

gate = pathlib.Path({gate!r})
print("measuring", flush=True)
(gate / f"{{os.getpid()}}.started").write_text(json.dumps(dict(os.environ)))
while (gate / "closed").exists():
    time.sleep(0.05)
out = next(word for word in sys.argv if word.startswith("--out=")).removeprefix("--out=")
result = {{"case": {{"op": "noop", "impl": "ours"}}, "unit": "us", "samples": [10.0, 10.1, 9.9]}}
run = {{"id": str(uuid.uuid4()), "device": {{"kind": "cpu", "model": "any"}}, "timer": "cpu-wall", "results": [result]}}
pathlib.Path(out).write_text(json.dumps(run))
"""


class Gate:
    """Holds the quick repository's measurements for as long as it is closed."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.files = {
            "suite.py": "",
            "stridewatch.toml": 'pythonpath = ["quick"]',
            "quick/stridewatch/__init__.py": "",
            "quick/stridewatch/__main__.py": _BENCH.format(gate=str(folder)),
        }

    def close(self):
        (self.folder / "closed").touch()

    def open(self):
        (self.folder / "closed").unlink()

    def started(self):
        """The ids of the processes that began to measure."""
        return [int(path.stem) for path in self.folder.glob("*.started")]


class Daemons:
    def __init__(self, folder):
        self.home, self.gate = folder / "work", Gate(folder / "gate")
        self._folder, self._processes = folder, []

    def start(self, project, repo, *arguments, env=None):
        command = [sys.executable, "-m", "stridewatch", "runner", "--device=cpu", f"--allow-repo={repo.path}"]
        log = self._folder / f"runner-{len(self._processes)}.log"
        with log.open("wb") as file:
            variables = os.environ | project.env | (env or {})
            process = subprocess.Popen([*command, f"--work-dir={self.home}", *arguments], env=variables, stderr=file)
        process.log = log
        self._processes.append(process)
        return process

    def until_idle(self, project, repo, *arguments, **options):
        process = self.start(project, repo, "--until-idle", *arguments, **options)
        assert process.wait(280) == 0, process.log.read_text()

    def kill_all(self):
        for process in self._processes:
            process.kill()
            process.wait()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def start_held(project, quick, daemons, *arguments, **job):
    """A daemon in the middle of a job."""
    daemons.gate.close()
    queued = queue(project.client, repo=str(quick.path), **job)
    runner = daemons.start(project, quick, *arguments)
    [pid] = eventually(daemons.gate.started)
    return queued, runner, pid
