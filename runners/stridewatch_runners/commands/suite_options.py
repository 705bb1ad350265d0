"""The options that `bench` and `repro` share."""

from enum import StrEnum
from typing import Annotated

import typer

from stridewatch_runners.sources.registry import AUDIT_DTYPES, BUILT_IN


class DeviceChoice(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


SuiteArgument = Annotated[
    str, typer.Argument(help=f"A .py file, a calls file, audit:MODULE:CALLABLE, or one of {', '.join(BUILT_IN)}.")
]
DeviceOption = Annotated[DeviceChoice | None, typer.Option(help="Default: cuda where there is one.")]
FilterOption = Annotated[
    list[str] | None,
    typer.Option("--filter", help="Only the cases that match, as in 'impl=triton layout=*padded*'. Repeat for more."),
]
LayoutOption = Annotated[
    list[str] | None, typer.Option("--layout", help="Sweep this layout too, as in huge or input=padded:8. Repeatable.")
]
ArchOption = Annotated[str, typer.Option(help="With no GPU, what Triton kernels are compiled for.")]

AUDITS = "Audits"
DtypeOption = Annotated[
    list[str] | None,
    typer.Option(
        "--dtype", help=f"One of {', '.join(AUDIT_DTYPES)}. Repeatable. Default: all.", rich_help_panel=AUDITS
    ),
]
BackwardOption = Annotated[bool, typer.Option("--backward", help="Check gradients too.", rich_help_panel=AUDITS)]
CallsOption = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Only the calls in this file of `capture`'s.", rich_help_panel=AUDITS),
]
NoTimingOption = Annotated[bool, typer.Option("--no-timing", help="Only check.", rich_help_panel=AUDITS)]


def narrowing(dtypes: list[str] | None, backward: bool, no_timing: bool, calls: str | None) -> dict[str, list[str]]:
    """An audit's options as a run records them, spelled alike however they were given."""
    asked = {dtype for given in dtypes or AUDIT_DTYPES for dtype in given.split(",")}
    narrowed = {} if asked == set(AUDIT_DTYPES) else {"dtype": sorted(asked, reverse=True)}
    narrowed |= {} if calls is None else {"calls": [calls]}
    return narrowed | {name: [] for name, given in {"backward": backward, "no-timing": no_timing}.items() if given}
