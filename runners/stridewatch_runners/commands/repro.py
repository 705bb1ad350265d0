"""`stridewatch repro`"""

from pathlib import Path
from typing import Annotated

import typer

from stridewatch.cases import describe_case
from stridewatch.errors import InputError
from stridewatch.reports.plain import one_line
from stridewatch.runfiles import write_whole
from stridewatch_runners.bench import BenchOptions, open_worker, plan_suite
from stridewatch_runners.commands.suite_options import (
    ArchOption,
    DeviceOption,
    FilterOption,
    LayoutOption,
    SuiteArgument,
)
from stridewatch_runners.process.protocol import Done, Task


def command(
    suite: SuiteArgument,
    device: DeviceOption = None,
    filters: FilterOption = None,
    layouts: LayoutOption = None,
    arch: ArchOption = "sm_90",
    out: Annotated[Path | None, typer.Option(help="Default: standard output.")] = None,
) -> None:
    """Write a standalone torch script for one case. Take a finding's command, and put `repro` for `bench`."""
    options = BenchOptions(suite, device and device.value, filters or (), layouts or (), arch=arch)
    with open_worker(options) as worker:
        groups = [g.only([impl]) for g in plan_suite(worker, options) if not g.settled for impl in g.impls]
        if not groups:
            raise InputError("the filter matches no case that can run")
        if len(groups) > 1:
            [case] = groups[0].cases
            example = f"--filter id={case.id} for {one_line(describe_case(case))}"
            raise InputError(f"{len(groups)} cases match; pick one, such as {example}")
        text = worker.ask(Task(action="script", group=groups[0]), Done).script
    if out is None:
        typer.echo(text, nl=False)
    else:
        write_whole(out, text.encode())
