import sys
from typing import Annotated

import typer

from stridewatch.cli import job_options as shared
from stridewatch.cli.options import JsonOption, ProjectOption, UrlOption
from stridewatch.cli.output import from_flags
from stridewatch.client import Client
from stridewatch.repositories import is_sha
from stridewatch.schema.fleet import NewJob


def command(
    suite: shared.Suite,
    repo: shared.Repo,
    commit: Annotated[str | None, typer.Option(help="A sha, branch or tag. Default: the repository's HEAD.")] = None,
    branch: Annotated[str | None, typer.Option(help="Default: worked out from the commit.")] = None,
    pull_request: Annotated[int | None, typer.Option(help="Its number. Its baseline is queued if missing.")] = None,
    filters: shared.Filters = None,
    environment: shared.Environment = None,
    device: shared.Device = None,
    model: shared.Model = None,
    labels: shared.Labels = None,
    priority: shared.Priority = None,
    timeout: shared.Timeout = None,
    follow: Annotated[bool, typer.Option("--follow", help="Print its log until it ends. Exit 1 if it fails.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Ask the fleet to measure a commit. Asking again while it waits changes nothing."""
    new = from_flags(
        NewJob,
        **shared.source(suite, repo),
        commit=commit.lower() if commit and is_sha(commit.lower()) else commit,
        branch=branch,
        pull_request=pull_request,
        filters=filters,
        environment=environment,
        device=device,
        model=model,
        labels=labels,
        priority=priority,
        timeout=timeout,
    )
    with Client(url, project=project) as client:
        job, created = client.queue_job(new)
        print(job.model_dump_json() if as_json else f"Job {job.id} is {'' if created else 'already '}{job.state}.")
        if follow:
            shared.print_log(client, job.id, follow=True)
            job = client.job(job.id)
            print(shared.describe_state(job), file=sys.stderr)
            raise typer.Exit(job.state != "done")
