"""`stridewatch webhook`: where a project's alerts are sent."""

import sys
import time
from typing import Annotated

import typer

from stridewatch.cli.options import JsonOption, ProjectOption, UrlOption
from stridewatch.cli.output import from_flags, print_list
from stridewatch.client import Client
from stridewatch.errors import StridewatchError
from stridewatch.schema.webhooks import NewWebhook, WebhookInfo

command = typer.Typer()

_PING_TIMEOUT = 30


@command.command()
def add(
    target: Annotated[str, typer.Argument(help="The URL to post to, or - to read it from standard input.")],
    slack: Annotated[bool, typer.Option("--slack", help="The URL is a Slack incoming webhook.")] = False,
    name: Annotated[str | None, typer.Option(help="What lists call it, since they never show the URL.")] = None,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Send new and fixed alerts to a URL. Prints the signing secret, this once."""
    target = sys.stdin.readline().strip() if target == "-" else target
    new = from_flags(NewWebhook, url=target, kind="slack" if slack else "json", name=name)
    with Client(url, project=project) as client:
        issued = client.add_webhook(new)
    print(f"Webhook {issued.id}, to {issued.host}. `stridewatch webhook ping {issued.id}` tries it.", file=sys.stderr)
    if issued.secret:
        print("Its signing secret cannot be shown again.", file=sys.stderr)
        print(issued.secret)


def _cells(hook: WebhookInfo) -> tuple[object, ...]:
    delivered = hook.delivered_at and f"{hook.delivered_at:%Y-%m-%d %H:%M}"
    return hook.id, hook.name, hook.kind, hook.host, delivered, hook.pending, hook.dropped, hook.error


@command.command("list")
def list_webhooks(as_json: JsonOption = False, project: ProjectOption = None, url: UrlOption = None) -> None:
    """List a project's webhooks, with how their deliveries go."""
    with Client(url, project=project) as client:
        print_list(
            client.webhooks(),
            ("id", "name", "kind", "host", "last delivered", "pending", "dropped", "error"),
            _cells,
            as_json=as_json,
            empty="No webhooks. `stridewatch webhook add URL` makes one.",
        )


@command.command()
def ping(webhook_id: int, project: ProjectOption = None, url: UrlOption = None) -> None:
    """Send a test message, after any that are pending, and say whether it arrived."""
    with Client(url, project=project) as client:
        client.ping_webhook(webhook_id)
        deadline = time.monotonic() + _PING_TIMEOUT
        while hook := next((each for each in client.webhooks() if each.id == webhook_id), None):
            if hook.error or time.monotonic() > deadline:
                raise StridewatchError(f"not delivered to {hook.host}: {hook.error or 'it is still queued'}")
            if not hook.pending:
                print(f"Delivered to {hook.host}.")
                return
            time.sleep(0.2)
    raise StridewatchError(f"webhook {webhook_id} has just been removed")


@command.command()
def remove(webhook_id: int, project: ProjectOption = None, url: UrlOption = None) -> None:
    """Remove a webhook by its id. Its pending messages are not sent."""
    with Client(url, project=project) as client:
        client.remove_webhook(webhook_id)
    print(f"Removed webhook {webhook_id}.")
