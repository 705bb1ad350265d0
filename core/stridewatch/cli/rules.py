from typing import Annotated

import typer

from stridewatch.cli.options import JsonOption, ProjectOption, UrlOption
from stridewatch.cli.output import from_flags, print_list
from stridewatch.client import Client
from stridewatch.moments import typed_moment
from stridewatch.schema.rules import Rule, StoredRule

command = typer.Typer()

Pattern = Annotated[str, typer.Argument(help="Which cases, such as 'index_add impl=triton dtype=float16'.")]
Kind = Annotated[str | None, typer.Option(help="One kind of finding, such as layout_cliff.")]
Until = Annotated[str | None, typer.Option(help="When it expires: a date, or a span such as 14d.")]
Reason = Annotated[str | None, typer.Option(help="Why.")]


def _add(client: Client, until: str | None, **flags: object) -> None:
    expires = typed_moment(until, "--until", ahead=True)
    with client:
        print(f"Added rule {client.add_rule(from_flags(Rule, expires=expires, **flags)).id}.")


@command.command()
def mute(
    pattern: Pattern,
    kind: Kind = None,
    until: Until = None,
    reason: Reason = None,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Keep the findings on matching cases from failing a run or raising an alert."""
    _add(Client(url, project=project), until, pattern=pattern, kind=kind, mute=True, reason=reason)


@command.command()
def threshold(
    pattern: Pattern,
    ratio: Annotated[float, typer.Argument(help="The ratio that a finding must pass: 1.05 is 5% slower.")],
    kind: Kind = None,
    until: Until = None,
    reason: Reason = None,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Set the threshold for matching cases: that of regressions, unless --kind names another."""
    _add(Client(url, project=project), until, pattern=pattern, kind=kind, threshold=ratio, reason=reason)


def _cells(stored: StoredRule) -> tuple[object, ...]:
    rule = stored.rule
    expires = "expired" if stored.expired else rule.expires and rule.expires.date()
    does = "mute" if rule.mute else f"{rule.threshold:g}x"
    return stored.id, rule.pattern, rule.kind, does, expires, stored.created_by, rule.reason


@command.command("list")
def list_rules(as_json: JsonOption = False, project: ProjectOption = None, url: UrlOption = None) -> None:
    """List the rules, newest first."""
    headers = ("id", "pattern", "kind", "does", "expires", "by", "reason")
    with Client(url, project=project) as client:
        print_list(client.rules(), headers, _cells, as_json=as_json, empty="No rules.")


@command.command()
def remove(rule_id: int, project: ProjectOption = None, url: UrlOption = None) -> None:
    """Remove a rule by its id."""
    with Client(url, project=project) as client:
        client.remove_rule(rule_id)
    print(f"Removed rule {rule_id}.")
