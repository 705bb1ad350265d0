from pathlib import Path
from typing import Annotated

import typer

from stridewatch.cases import describe_case
from stridewatch.cli.options import JsonOption, ProjectOption, UrlOption
from stridewatch.cli.output import print_list
from stridewatch.client import Client
from stridewatch.errors import InputError, ServiceRefused
from stridewatch.git import read_commit
from stridewatch.schema.series import Movement
from stridewatch.units import format_value


def _cells(moved: Movement) -> tuple[str, ...]:
    low, high = moved.interval
    before, after = (format_value(value, moved.series.unit) for value in (moved.before, moved.after))
    commits = f"{moved.good_sha[:8]}..{moved.bad_sha[:8]}" + " (one run)" * moved.newest_only
    return f"{moved.ratio:.2f}x", f"{low:.2f} to {high:.2f}", before, after, commits, describe_case(moved.series.case)


def _slower(client: Client, since: str, pattern: str | None) -> list[Movement]:
    try:
        return list(client.slower(since, pattern))
    except ServiceRefused as refusal:
        # A tag is often made after its commit was measured, so the service may not know it and git may.
        try:
            commit = read_commit(Path.cwd(), since)
        except InputError:
            raise refusal from None
    try:
        return list(client.slower(commit.sha, pattern))
    except ServiceRefused:  # no run has named it even as an ancestor
        return list(client.slower(commit.time.isoformat(), pattern))


def command(
    since: Annotated[str, typer.Option(help="A date, a span such as 90d, a tag or a commit.")],
    pattern: Annotated[str | None, typer.Option("--filter", help="Only the cases that match this pattern.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """List what is slower on the default branch now than it was, worst first."""
    headers = ("slower", "interval", "was", "is", "moved in", "case")
    with Client(url, project=project) as client:
        print_list(_slower(client, since, pattern), headers, _cells, as_json=as_json, empty="Nothing got slower.")
