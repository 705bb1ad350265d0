from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from stridewatch.archive import export
from stridewatch.cli.options import ProjectOption, UrlOption
from stridewatch.client import Client


def command(
    file: Annotated[Path | None, typer.Argument(help="Default: PROJECT.jsonl.gz. Gzipped if named so.")] = None,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Write a project's runs, verdicts, alerts, notes and settings to a file that `import` restores.

    Tokens and webhooks are secrets, and are left out.
    """
    with Client(url, project=project) as client, Progress(console=Console(stderr=True), transient=True) as progress:
        advance = partial(progress.advance, progress.add_task("Exporting", total=None))
        summary = export(client, file or Path(f"{client.project}.jsonl.gz"), advance)
    print(summary)
