"""A worker's loop: load the suite, then do what the supervisor asks."""

import os
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Literal

import torch

from stridewatch.errors import InputError
from stridewatch_runners import protocol
from stridewatch_runners.worker.groups import Broken, compile_group, measure_group
from stridewatch_runners.worker.machine import describe_machine
from stridewatch_runners.worker.plan import make_plan
from stridewatch_runners.worker.script import write_script
from stridewatch_runners.worker.session import Session
from stridewatch_runners.worker.suite import load_suite


def serve(connection: Connection, start: protocol.Start, device: Literal["cpu", "cuda"]) -> None:
    try:
        session = Session(_open(device), load_suite(start.suite), start, connection)
        protocol.Ready(device=device).send(connection)
        with suppress(EOFError):
            while True:
                _answer(session, protocol.receive(connection)).send(connection)
    except InputError as error:
        protocol.Unusable(reason=protocol.plain_text(str(error))).send(connection)
    except Broken as broken:
        protocol.Broke(fault=broken.fault).send(connection)


def _open(device: str) -> torch.device:
    # More threads would make a CPU time depend on what else the machine is doing.
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)
    if device == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError(f"torch {torch.__version__} finds no CUDA device here; pass --device cpu")
    return torch.device("cuda", 0)


def _answer(session: Session, request: protocol.Message) -> protocol.Message:
    match request:
        case protocol.MakePlan():
            return make_plan(session, request)
        case protocol.Describe():
            return describe_machine(session)
        case protocol.Measure():
            return measure_group(session, request.group)
        case protocol.Compile():
            return compile_group(session, request.group)
        case protocol.WriteScript():
            return protocol.Script(text=write_script(session, request.group))
    raise TypeError(f"a worker cannot answer {type(request).__name__}")
