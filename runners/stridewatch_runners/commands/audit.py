"""`stridewatch audit`, which is `bench` on the suite `audit:MODULE:CALLABLE`."""

import inspect
from typing import Annotated, Any

import typer

from stridewatch_runners.commands import bench
from stridewatch_runners.sources.registry import AUDIT

_TARGET = Annotated[
    str, typer.Argument(metavar="MODULE:CALLABLE", help="What switches the overrides on, as in flag_gems:enable.")
]


def command(suite: str, **options: Any) -> None:
    """Check and time every aten operator that a library overrides. Exits 0 once the run is written."""
    bench.command(AUDIT + suite, **options)


_suite, *_options = inspect.signature(bench.command).parameters.values()
command.__signature__ = inspect.Signature([_suite.replace(annotation=_TARGET), *_options])  # type: ignore[attr-defined]
command.__annotations__ = bench.command.__annotations__ | {"suite": _TARGET}
