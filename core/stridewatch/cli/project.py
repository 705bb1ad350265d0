from pathlib import Path
from typing import Annotated

import typer

from stridewatch import git
from stridewatch.cli.options import JsonOption, ProjectOption, UrlOption
from stridewatch.cli.output import from_flags, plain, print_list
from stridewatch.client import Client
from stridewatch.schema.project import NewProject, ProjectChange

command = typer.Typer()

Branch = Annotated[str | None, typer.Option(help="The branch whose runs are history.")]
Public = Annotated[bool | None, typer.Option("--public/--private", help="Whether anyone may read it.")]
Repository = Annotated[str | None, typer.Option(help="The repository's web page, for links to commits.")]


@command.command()
def create(
    name: str,
    default_branch: Branch = None,
    public: Public = None,
    repository_url: Repository = None,
    url: UrlOption = None,
) -> None:
    """Create a project, with the default branch of the repository that you are in. This needs the admin token."""
    found = default_branch or git.default_branch(Path.cwd())
    new = from_flags(NewProject, name=name, default_branch=found, public=public, repository_url=repository_url)
    with Client(url) as client:
        client.create_project(new)
    print(f"Created {name}, whose history is the branch {plain(new.default_branch)}.")
    if not found:
        print("No repository here says so. If it is another, run: stridewatch project set --default-branch NAME")
    print(f"Next: export STRIDEWATCH_PROJECT={name}")


@command.command("list")
def list_projects(as_json: JsonOption = False, url: UrlOption = None) -> None:
    """List the projects that this token may read."""
    with Client(url) as client:
        print_list(
            client.projects(),
            ("name", "default branch", "access"),
            lambda project: (project.name, project.default_branch, "public" if project.public else "private"),
            as_json=as_json,
            empty="No projects. `stridewatch project create NAME` makes one.",
        )


@command.command("set")
def change(
    default_branch: Branch = None,
    public: Public = None,
    repository_url: Repository = None,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Change a project's settings."""
    wanted = from_flags(ProjectChange, default_branch=default_branch, public=public, repository_url=repository_url)
    with Client(url, project=project) as client:
        now = client.change_project(wanted)
    print(f"{now.name} is {'public' if now.public else 'private'}, on the branch {plain(now.default_branch)}.")
