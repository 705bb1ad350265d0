"""Options that several commands share."""

from typing import Annotated

import typer

ProjectOption = Annotated[str | None, typer.Option("--project", help="Default: $STRIDEWATCH_PROJECT.")]
UrlOption = Annotated[str | None, typer.Option("--url", help="The service. Default: $STRIDEWATCH_URL.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
StrictOption = Annotated[bool, typer.Option("--strict", help="Exit 3 where the verdict is inconclusive.")]
