"""The process that does one job. It has no token: it reads its assignment from standard input and writes an outcome.

It leads a process group, which it takes down if the daemon dies, so that nothing is left on the card.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from stridewatch.errors import InputError, describe_invalid
from stridewatch.git import read_commit
from stridewatch.runfiles import read_run, write_whole
from stridewatch.schema.fleet import Bisection, Comparison, DeviceKind, Lease, Outcome
from stridewatch.schema.run import PostedRun
from stridewatch_runners.cases.case import plain_text
from stridewatch_runners.checkouts.faults import MachineFault, NeedsApproval
from stridewatch_runners.checkouts.trees import Workshop
from stridewatch_runners.fleet.clones import Clone, Found
from stridewatch_runners.fleet.environment import for_code_under_test, hide_memory

OUTCOME = "outcome.json"
_LEAST_FREE_BYTES = 100 * 2**20
_CARD_CHECK = "import torch; torch.ones(1, device='cuda').item()"


class Assignment(BaseModel):
    lease: Lease
    url: str
    device: DeviceKind
    home: Path
    scratch: Path
    pass_env: list[str]


def execute(task: Assignment) -> dict[str, Any]:
    """The fields of the job's outcome."""
    try:
        return {"ending": "done", **_do(task)}
    except NeedsApproval as error:
        return {"ending": "needs_approval", "commit": error.sha, "message": str(error)}
    except (MachineFault, OSError) as error:
        return {"ending": "machine_fault", "message": plain_text(str(error))}
    except (InputError, ValidationError) as error:
        reason = describe_invalid(error) if isinstance(error, ValidationError) else str(error)
        if trouble := _machine_trouble(task):
            return {"ending": "machine_fault", "message": plain_text(f"{trouble}, and so {reason}")}
        return {"ending": "code_fault", "message": plain_text(reason)}


def _do(task: Assignment) -> dict[str, Any]:
    lease, work = task.lease, task.lease.work
    clone = Clone(task.home, task.url)
    print(f"Fetching {work.repo}")
    found = clone.find(lease)
    print(f"The commit is {found.commit.sha}, on {found.commit.branch or 'no branch'}")
    if work.base and not clone.is_trusted(work.base):
        raise InputError(f"the commit {work.base[:8]} is on no branch or tag of the repository")
    variables = for_code_under_test(task.pass_env)
    workshop = Workshop(task.home, clone.path, work.repo, variables, print, work.environment, task.url)
    if lease.kind == "measure":
        return {"run": _measure(task, workshop, found)}
    if lease.kind == "confirm":
        return {"comparison": _confirm(task, workshop, found)}
    return {"bisection": _bisect(task, workshop, found)}


def _measure(task: Assignment, workshop: Workshop, found: Found) -> PostedRun:
    work, path = task.lease.work, task.scratch / "run.json"
    with workshop.tree(found.commit.sha, trusted=found.trusted) as tree:
        tree.require(work.suite)
        options = [f"--device={task.device}", f"--out={path}", "--verbose", *(f"--filter={f}" for f in work.filters)]
        options += [f"--shard={work.shard}"] if work.shard else []
        tree.run("the suite", [tree.python, "-Pm", "stridewatch", "bench", work.suite, *options], print)
    run = read_run(path)
    if any(result.status == "crashed" for result in run.results) and (trouble := _machine_trouble(task)):
        raise MachineFault(f"{trouble}, and so cases crashed")
    # What the run is filed under is the job's to say, not the code's.
    filed = {"commit": found.commit, "suite": work.suite, "environment": work.environment, "source": "measured"}
    return PostedRun.model_validate({name: getattr(run, name) for name in run.model_fields_set} | filed)


def _confirm(task: Assignment, workshop: Workshop, found: Found) -> Comparison:
    # Imported here, so that the daemon and a plain measurement do not pay for scipy.
    from stridewatch_runners.paired.comparing import compare
    from stridewatch_runners.paired.sides import Sides, useful_lanes

    work, sha = task.lease.work, found.commit.sha
    filters, untrusted = [f"id={name}" for name in work.thresholds], [] if found.trusted else [sha]
    with Sides(workshop, work.suite, task.device, filters, useful_lanes(task.device), untrusted) as sides:
        base, head = sides.get(str(work.base), sha)
        return compare(base, head, work.thresholds, print)


def _bisect(task: Assignment, workshop: Workshop, found: Found) -> Bisection:
    from stridewatch_runners.paired.bisecting import Question, bisect

    work = task.lease.work
    question = Question(work.suite, work.base, found.commit.sha, work.thresholds, work.symptom)
    answer = bisect(workshop, task.device, question)
    answer.bad_time = read_commit(workshop.source, answer.bad).time
    return answer


def _machine_trouble(task: Assignment) -> str | None:
    """After a failure: would code that is known to be right have failed here too?"""
    if any(shutil.disk_usage(folder).free < _LEAST_FREE_BYTES for folder in (task.home, task.scratch)):
        return "the disk is full"
    if task.device == "cuda":
        try:
            subprocess.run([sys.executable, "-Pc", _CARD_CHECK], check=True, capture_output=True, timeout=300)
        except subprocess.SubprocessError:
            return "the card does not answer"
    return None


def _die_with_daemon(scratch: Path) -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    # Slurm warns every process of a job of its time limit. Those that this one starts inherit the deafness.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    hide_memory()
    task = Assignment.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_die_with_daemon, args=[task.scratch], daemon=True).start()
    outcome = Outcome(token=task.lease.token, **execute(task))
    write_whole(task.scratch / OUTCOME, outcome.model_dump_json(exclude_unset=True).encode())


if __name__ == "__main__":
    main()
