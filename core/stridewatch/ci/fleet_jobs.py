"""The fleet's jobs that a commit's evidence still lacks."""

import posixpath
import shlex
from collections.abc import Iterator, Sequence

from stridewatch.schema.fleet import JobInfo, names_model
from stridewatch.schema.listing import RunInfo
from stridewatch.schema.verdict import Lack
from stridewatch.wording import quote, sentence

UNDER_WAY = ("queued", "running")


def job_lacks(jobs: Sequence[JobInfo], runs: Sequence[RunInfo], sha: str) -> Iterator[Lack]:
    """A job that ended with no run is made up for by any run that it could have been."""
    for job in jobs:
        name = f"Job {job.id}, of {job.work.suite},"
        if job.state in UNDER_WAY:
            message = f"{name} has not yet measured this commit."
            yield Lack(cause="job", message=message, command=f"stridewatch check --commit {sha} --wait")
        elif job.state == "held":
            yield Lack(cause="job", message=f"{name} waits for approval.", command=f"stridewatch jobs approve {job.id}")
        elif job.state != "done" and not any(_could_be(run, job) for run in runs):
            message = sentence(f"{name} {'failed' if job.state == 'failed' else 'was cancelled'}", quote(job.message))
            yield Lack(cause="job", message=message, command=_queue_command(job))


def _could_be(run: RunInfo, job: JobInfo) -> bool:
    work, needs = job.work, job.needs
    return (
        run.suite in (work.suite, posixpath.normpath(work.suite))
        and run.environment == work.environment
        and needs.device in (None, run.device.kind)
        and (needs.model is None or names_model(needs.model, run.device.model))
        and run.shard in (None, work.shard)
        and set(run.filters) in (set(), set(work.filters))
    )


def _queue_command(job: JobInfo) -> str:
    work, needs = job.work, job.needs
    options = [
        ("repo", work.repo),
        ("commit", work.commit),
        ("branch", work.branch),
        ("pull-request", work.pull_request),
    ]
    options += [
        ("shard", work.shard),
        ("device", needs.device),
        ("model", needs.model),
        ("environment", work.environment),
    ]
    options += [("filter", text) for text in work.filters] + [("label", label) for label in needs.labels]
    words = [word for name, value in options if value not in (None, "default") for word in (f"--{name}", str(value))]
    return shlex.join(["stridewatch", "queue", work.suite, *words])
