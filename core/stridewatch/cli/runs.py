import itertools
from typing import Annotated
from uuid import UUID

import typer

from stridewatch.cli.options import JsonOption, ProjectOption, UrlOption
from stridewatch.cli.output import from_flags, print_list
from stridewatch.client import Client
from stridewatch.schema.listing import Retract, RunInfo

command = typer.Typer()


def _cells(run: RunInfo) -> tuple[object, ...]:
    poster = run.posted_by and run.posted_by.name + (f" ({run.posted_by.token_id})" if run.posted_by.token_id else "")
    status = "retracted" if run.retraction else run.status
    return run.id, run.commit.sha[:8], run.commit.branch, run.suite, run.device.model, status, poster


@command.command("list")
def list_runs(
    commit: Annotated[str | None, typer.Option(help="A sha, or the start of one.")] = None,
    branch: str | None = None,
    token: Annotated[int | None, typer.Option(help="Only those that the token with this id posted.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many.")] = 50,
    as_json: JsonOption = False,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """List runs, newest first, each with the token that posted it."""
    headers = ("id", "commit", "branch", "suite", "device", "verdict", "posted by")
    with Client(url, project=project) as client:
        runs = client.runs(commit=commit, branch=branch, token=token, include_retracted=True)
        print_list(itertools.islice(runs, limit), headers, _cells, as_json=as_json, empty="No runs.")


@command.command()
def retract(
    run_ids: Annotated[list[UUID], typer.Argument(metavar="RUN...", help="Ids, as `runs list` shows them.")],
    reason: Annotated[str | None, typer.Option(help="Why.")] = None,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Take runs out of history for good, and judge again what they were the baseline of. This needs an admin."""
    wanted = from_flags(Retract, reason=reason)
    with Client(url, project=project) as client:
        for run_id in run_ids:
            print(f"Retracted run {run_id}, of {client.retract_run(run_id, wanted.reason).commit.sha[:8]}.")
