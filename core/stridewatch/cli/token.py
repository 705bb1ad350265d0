import sys
from typing import Annotated

import typer

from stridewatch.cli.options import JsonOption, ProjectOption, UrlOption
from stridewatch.cli.output import from_flags, print_list
from stridewatch.client import Client
from stridewatch.schema.project import NewToken

command = typer.Typer()


@command.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what will use it. Audit trails show this name.")],
    role: Annotated[str, typer.Option(help="read, pull_request, runner, write or admin.")],
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Make a token and print it, this once."""
    new = from_flags(NewToken, name=name, role=role)
    with Client(url, project=project) as client:
        issued = client.create_token(new)
    print(f"Token {issued.id}, role {issued.role}. It cannot be shown again.", file=sys.stderr)
    print(issued.token)


@command.command("list")
def list_tokens(as_json: JsonOption = False, project: ProjectOption = None, url: UrlOption = None) -> None:
    """List a project's tokens."""
    with Client(url, project=project) as client:
        print_list(
            client.tokens(),
            ("id", "name", "role", "created", "revoked"),
            lambda t: (t.id, t.name, t.role, t.created_at.date(), t.revoked_at and t.revoked_at.date()),
            as_json=as_json,
            empty="No tokens. `stridewatch token create NAME --role ROLE` makes one.",
        )


@command.command()
def revoke(token_id: int, project: ProjectOption = None, url: UrlOption = None) -> None:
    """Revoke a token by its id."""
    with Client(url, project=project) as client:
        client.revoke_token(token_id)
    print(f"Revoked token {token_id}.")
