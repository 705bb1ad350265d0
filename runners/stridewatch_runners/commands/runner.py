"""`stridewatch runner`"""

import socket
from typing import Annotated

import typer
from pydantic import ValidationError

from stridewatch.cli.options import ProjectOption, UrlOption
from stridewatch.client import Client
from stridewatch.errors import InputError, describe_invalid
from stridewatch_runners.commands.runner_options import (
    AllowOption,
    LabelOption,
    PassEnvOption,
    WorkDirOption,
    allow_list,
    log_to_terminal,
)
from stridewatch_runners.commands.suite_options import DeviceOption
from stridewatch_runners.fleet.attempt import RunnerOptions
from stridewatch_runners.fleet.cards import find_cards
from stridewatch_runners.fleet.daemon import serve
from stridewatch_runners.home import default_home


def command(
    allowed: AllowOption,
    device: DeviceOption = None,
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="Exit once no job is left, those that its own runs cause included.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="Default: the host's.")] = None,
    labels: LabelOption = None,
    pass_env: PassEnvOption = None,
    work_dir: WorkDirOption = None,
    lease: Annotated[float, typer.Option(min=2, max=3600, help="Seconds of silence that lose it a job.")] = 30,
    idle_exit: Annotated[float | None, typer.Option(min=1, help="Exit after so many seconds with no job.")] = None,
    lifetime: Annotated[float | None, typer.Option(min=1, help="Take no job after so many seconds.")] = None,
    drain_timeout: Annotated[
        float | None, typer.Option(min=0, help="Seconds after SIGTERM at which a job is handed back. Default: never.")
    ] = None,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Run the project's queued jobs on this machine's cards, one job a card at a time."""
    options = RunnerOptions(
        name=name or socket.gethostname(),
        allowed=allow_list(allowed),
        home=(work_dir or default_home()).absolute(),
        labels=labels or (),
        pass_env=pass_env or (),
        lease=lease,
        until_idle=until_idle,
        idle_exit=idle_exit,
        lifetime=lifetime,
        drain_timeout=drain_timeout,
    )
    log_to_terminal()
    try:
        serve(Client(url, project=project), find_cards(device and device.value), options)
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None
