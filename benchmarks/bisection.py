"""From a queued head to the guilty commit, with no person in between.

python -m benchmarks.bisection [--device cpu]

A scratch repository has 16 commits. One swaps its `index_add` for the method that permutes its operands first, and
one before it does not load. Only the head is queued.
"""

import argparse
import os
import subprocess
import time

from benchmarks.service.harness import Report, new_database, serving, workspace
from tests.runners.repos import Repo
from tests.service_fixtures import STRIDEWATCH, Project, Service

COMMITS, BROKEN, GUILTY = 16, 7, 10

SUITE = """
import torch

import library
import stridewatch


def inputs(n):
    return torch.randn(n, n), 0, torch.randperm(n)[: n // 2], torch.randn(n // 2, n)


index_add = stridewatch.Operator(
    "index_add", inputs=inputs, params={{"n": [{n}]}}, layouts=["contiguous"],
    reference=torch.index_add, impls={{"ours": library.index_add}},
)
"""
DIRECT = "from torch import index_add\n"
PERMUTING = "from stridewatch_kernels.permute_first import {name} as index_add\n"


def make_history(path, device):
    repo, cuda = Repo(path), device == "cuda"
    changes = {
        0: ("Add index_add", {"suite.py": SUITE.format(n=4096 if cuda else 1000), "library.py": DIRECT}),
        BROKEN: ("Rename the module", {"library.py": "from kernels_v2 import index_add\n"}),
        BROKEN + 1: ("Take the new name back", {"library.py": DIRECT}),
        GUILTY: (
            "Add on the last dim",
            {"library.py": PERMUTING.format(name="index_add" if cuda else "index_add_torch")},
        ),
    }
    steps = (changes.get(number, ("Update the notes", {"NOTES": str(number)})) for number in range(COMMITS))
    return [repo.commit(files, subject) for subject, files in steps]


def main(device):
    with workspace() as (folder, cluster), Service(folder, env=serving(new_database(cluster, "fleet"))) as service:
        project, repo = Project(service), str(folder / "library")
        shas, start = make_history(folder / "library", device), time.monotonic()
        runner = ["runner", "--allow-repo", repo, "--device", device, "--until-idle", "--work-dir", folder / "work"]
        for arguments in (["queue", "suite.py", "--repo", repo], runner):
            subprocess.run([*STRIDEWATCH, *arguments], env=os.environ | project.env, check=True)
        seconds, client = time.monotonic() - start, project.client
        for job in reversed(list(client.jobs())):
            print(f"\nJob {job.id}, {job.kind}:\n{client.job_log(job.id).text}")
        alerts = [client.alert(alert.id) for alert in client.alerts()]
        print(service.log.read_text())
    for alert in alerts:
        print(alert.message, *(event.note for event in alert.events), "", sep="\n")
    named = [alert for alert in alerts if (alert.good_sha, alert.bad_sha) == (shas[GUILTY - 1], shas[GUILTY])]
    report = Report()
    report.at_least(f"alerts that name {shas[GUILTY][:8]}, the guilty commit", len(named), 1)
    report.at_least("of those, alerts that explain the copies", sum("layout cop" in a.message for a in named), 1)
    report.at_most("other alerts", len(alerts) - len(named), 0)
    report.note("from queueing to the runner's exit", seconds, "s")
    report.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    main(parser.parse_args().device)
