"""What the supervisor and its workers say to each other, as JSON over a socket."""

from multiprocessing.connection import Connection
from typing import Any, Literal

from pydantic import BaseModel

from stridewatch.schema.case import Case
from stridewatch.schema.run import Device, Result, Status

_LONGEST_MESSAGE = 2_000


class Message(BaseModel):
    def send(self, connection: Connection) -> None:
        connection.send_bytes(f"{type(self).__name__} {self.model_dump_json(exclude_unset=True)}".encode())


def receive(connection: Connection) -> Message:
    kind, _, body = connection.recv_bytes().partition(b" ")
    return {model.__name__: model for model in Message.__subclasses__()}[kind.decode()].model_validate_json(body)


def plain_text(text: str) -> str:
    """Any text, as a result can hold it."""
    text = text.replace("\x00", "").encode(errors="replace").decode()
    half = _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]} ... {text[-half:]}"


class Fault(BaseModel):
    """Why a case has no time."""

    status: Status
    cause: str
    message: str

    def result(self, case: Case) -> Result:
        return Result(case=case, status=self.status, cause=self.cause, message=plain_text(self.message))


class Group(BaseModel):
    """The cases that differ only in their impl. They share operands, and are timed in turn."""

    operator: int
    point: int
    backward: bool
    op: str
    params: dict[str, Any]
    layouts: dict[str, str]
    chosen: bool
    impls: list[str]

    def case(self, impl: str) -> Case:
        return Case(op=self.op, impl=impl, params=self.params)

    def only(self, impls: list[str]) -> "Group":
        return self.model_copy(update={"impls": impls})


# From the supervisor.


class Start(Message):
    """Fork a worker and load the suite in it."""

    suite: str
    samples: int | None = None
    profiler: bool = True


class MakePlan(Message):
    filters: list[str]
    layouts: list[str]


class Describe(Message):
    """Say what this machine is."""


class Measure(Message):
    group: Group


class Compile(Message):
    """Call each impl once, to fill the compilers' caches on disk."""

    group: Group


class WriteScript(Message):
    group: Group


# From a worker, or the process that forks it.


class Forked(Message):
    pid: int


class Exited(Message):
    code: int


class Ready(Message):
    device: Literal["cpu", "cuda"]


class Unusable(Message):
    """The suite or the request is at fault, and nothing can be measured."""

    reason: str


class Plan(Message):
    """`settled` holds the cases that need no measuring."""

    groups: list[Group]
    settled: list[Result]


class Machine(Message):
    device: Device
    timer: str
    software: dict[str, str]
    copy_gbps: float | None


class Step(Message):
    """What the worker does next, so that its death can be laid at the right door."""

    phase: Literal["setup", "reference", "check", "time"]
    impl: str | None = None
    compiling: bool = False
    """torch.compile may be about to run, which can take minutes."""
    printed: int = 0
    """How many bytes of output came before it."""


class Finished(Message):
    result: Result


class Broke(Message):
    """The last step failed, and this worker is of no more use."""

    fault: Fault


class Done(Message):
    """The task is over. A `tainted` worker must be replaced, and may have left some of its impls undone."""

    tainted: bool = False


class Script(Message):
    text: str
