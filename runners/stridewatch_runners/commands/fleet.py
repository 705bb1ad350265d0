"""`stridewatch fleet`"""

import re
import shutil
from typing import Annotated

import typer

from stridewatch.cli.options import ProjectOption, UrlOption
from stridewatch.client import Client
from stridewatch.errors import InputError
from stridewatch.repositories import repository_key
from stridewatch.schema.fleet import Card
from stridewatch_runners.commands.runner_options import (
    AllowOption,
    LabelOption,
    PassEnvOption,
    WorkDirOption,
    allow_list,
    log_to_terminal,
)
from stridewatch_runners.commands.suite_options import DeviceChoice
from stridewatch_runners.fleet.slurm import ANY_MODEL, Allocation, Scaler
from stridewatch_runners.home import default_home

command = typer.Typer()


@command.command()
def slurm(
    allowed: AllowOption,
    device: Annotated[DeviceChoice, typer.Option(help="With cuda each runner asks for one GPU.")] = DeviceChoice.cuda,
    partition: Annotated[str | None, typer.Option(help="Default: Slurm's own.")] = None,
    model: Annotated[str | None, typer.Option(help="Its cards, such as H100. Default: any job may fit.")] = None,
    max_runners: Annotated[int, typer.Option(min=1, help="Pending ones count.")] = 4,
    minutes: Annotated[int, typer.Option(min=5, help="Each one's time limit. It takes jobs for half of it.")] = 240,
    cpus: Annotated[int, typer.Option(min=1, help="Cores for each.")] = 8,
    sbatch: Annotated[list[str] | None, typer.Option(help="A further sbatch option, as NAME=VALUE or NAME.")] = None,
    idle_exit: Annotated[float, typer.Option(min=1, help="Seconds that a runner waits for another job.")] = 30,
    interval: Annotated[float, typer.Option(min=0.2, help="Seconds between looks at the queue.")] = 15,
    until_idle: Annotated[bool, typer.Option("--until-idle", help="Exit once no job and no runner is left.")] = False,
    labels: LabelOption = None,
    pass_env: PassEnvOption = None,
    work_dir: WorkDirOption = None,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Keep one short-lived runner on Slurm for each waiting job. Run it on a login node."""
    if shutil.which("srun") is None:
        raise InputError("Slurm's commands are not on the PATH; run this on a login node")
    urls, home = allow_list(allowed), (work_dir or default_home()).absolute()
    keys = [repository_key(url) for url in urls]
    card = Card.model_construct(
        name="slurm", device=device.value, model=model or ANY_MODEL, labels=labels or [], repos=keys
    )
    options = dict(map(_sbatch_option, [*(sbatch or ()), *([f"partition={partition}"] if partition else [])]))
    log_to_terminal()
    with Client(url, project=project) as client:
        # The token travels in the environment, which Slurm hands on, and is written to no file.
        flags = {"url": client.url, "project": client.project, "device": device, "work-dir": home}
        lists = {"allow-repo": urls, "label": labels or (), "pass-env": pass_env or (), "idle-exit": [idle_exit]}
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        arguments += [f"--{name}={value}" for name, values in lists.items() for value in values]
        allocation = Allocation(minutes, cpus, int(device == "cuda"), options)
        Scaler(client, card, arguments, allocation, home / "slurm", max_runners).run(interval, until_idle)


def _sbatch_option(text: str) -> tuple[str, str | bool]:
    if not (found := re.fullmatch(r"(?:--)?([a-z][a-z0-9-]+)(?:=(\S+))?", text)):
        raise InputError(f"--sbatch takes NAME=VALUE or NAME with no spaces, such as exclusive, not {text!r}")
    return found[1], found[2] or True
