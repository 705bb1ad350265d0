"""What the supervisor and its workers say to each other, as JSON over a socket."""

from multiprocessing.connection import Connection
from typing import Literal

from pydantic import BaseModel

from stridewatch.schema.run import Device, Result
from stridewatch_runners.cases.case import Group, Outcome


class Message(BaseModel):
    def send(self, connection: Connection) -> None:
        connection.send_bytes(f"{type(self).__name__} {self.model_dump_json(exclude_unset=True)}".encode())


def receive(connection: Connection) -> Message:
    kind, _, body = connection.recv_bytes().partition(b" ")
    return {model.__name__: model for model in Message.__subclasses__()}[kind.decode()].model_validate_json(body)


# From the supervisor.


class Start(Message):
    """Fork a worker and load the suite in it."""

    suite: str
    samples: int | None = None
    profiler: bool = True
    arch: int = 90
    narrowed: dict[str, list[str]] = {}
    """The options that its source takes."""


class MakePlan(Message):
    filters: list[str]
    layouts: list[str]


class Describe(Message):
    """Say what this machine is."""


class Task(Message):
    """To `compile` is to call each impl once, which fills the compilers' caches on disk."""

    action: Literal["measure", "compile", "script", "short_script"]
    group: Group
    result: Result | None = None
    """The failure that a short script is to show."""


# From a worker, or the process that forks it.


class Forked(Message):
    pid: int
    device: str


class Exited(Message):
    code: int


class Unusable(Message):
    """The suite or the request is at fault, and nothing can be measured."""

    reason: str


class Plan(Message):
    groups: list[Group]


class Machine(Message):
    device: Device
    timer: str
    software: dict[str, str]
    copy_gbps: float | None
    code: str
    """A digest of the modules that the suite has loaded."""


class Step(Message):
    """What the worker does next, so that its death can be laid at the right door."""

    phase: Literal["setup", "reference", "check", "time", "probe"]
    impl: str | None = None
    compiling: bool = False
    """torch.compile may be about to run, which can take minutes."""
    printed: int = 0
    """How many bytes of output came before it."""
    pending: Result | None = None
    """A probe's result so far, with what the impl is being given as its message if `impl` is set."""


class Finished(Message):
    result: Result


class Done(Message):
    """The suite is loaded, or a task is over. A `tainted` worker must be replaced, and may have left impls undone."""

    tainted: bool = False
    broken: Outcome | None = None
    """How the last step failed, if it did."""
    script: str = ""
