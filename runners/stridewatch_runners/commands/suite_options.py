"""The options that `bench` and `repro` share."""

from enum import StrEnum
from typing import Annotated

import typer

from stridewatch_runners.sources.registry import BUILT_IN


class DeviceChoice(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


SuiteArgument = Annotated[str, typer.Argument(help=f"A .py file, a calls file, or one of {', '.join(BUILT_IN)}.")]
DeviceOption = Annotated[DeviceChoice | None, typer.Option(help="Default: cuda where there is one.")]
FilterOption = Annotated[
    list[str] | None,
    typer.Option("--filter", help="Only the cases that match, as in 'impl=triton layout=*padded*'. Repeat for more."),
]
LayoutOption = Annotated[
    list[str] | None, typer.Option("--layout", help="Sweep this layout too, as in huge or input=padded:8. Repeatable.")
]
ArchOption = Annotated[str, typer.Option(help="With no GPU, what Triton kernels are compiled for.")]
