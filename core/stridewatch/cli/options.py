"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ProjectOption = Annotated[str | None, typer.Option("--project", help="Default: $STRIDEWATCH_PROJECT.")]
UrlOption = Annotated[str | None, typer.Option("--url", help="The service. Default: $STRIDEWATCH_URL.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
StrictOption = Annotated[bool, typer.Option("--strict", help="Exit 3 where a small doubt would pass.")]
PartialOption = Annotated[
    bool, typer.Option("--partial", help="Accept incomplete evidence, which is otherwise exit 2.")
]
AllOption = Annotated[bool, typer.Option("--all", help="Print every finding, and not only what fits a screen.")]
BaseOption = Annotated[list[Path] | None, typer.Option("--base", help="A file or folder of the baseline. Repeatable.")]
