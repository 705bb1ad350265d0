"""A suite that is a calls file: an operator for each distinct call of a captured program."""

from collections.abc import Collection, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch

from stridewatch.callfiles import own_layout, read_calls
from stridewatch.cases import CONTIGUOUS
from stridewatch.operators import Operator
from stridewatch.schema.calls import Setting
from stridewatch.schema.run import Result
from stridewatch_runners.cases.case import Group
from stridewatch_runners.measure.checking.expected import tensor_cores
from stridewatch_runners.measure.session import Session
from stridewatch_runners.measure.timing_only import time_only
from stridewatch_runners.sources.captured.replay import Replay, replays_of
from stridewatch_runners.sources.suite import Suite

_TURNS_ON = {
    "cudnn_benchmark": "torch.backends.cudnn.benchmark = True\n",
    "tf32": 'torch.backends.cuda.matmul.fp32_precision = "tf32"\n',
}


def load(name: str, device: torch.device) -> Suite:
    capture = read_calls(path := Path(name))
    replays, settings = replays_of(capture, path, device), capture.settings
    turning_on = "".join(_TURNS_ON[setting] for setting in settings)
    return Suite(
        [_operator(replay) for replay in replays],
        lambda at: (replays[at].script() + turning_on, "call"),
        partial(_time_under, settings),
    )


def _time_under(settings: Collection[Setting], session: Session, group: Group) -> Iterator[Result]:
    with (
        torch.backends.cudnn.flags(enabled=True, benchmark=True) if "cudnn_benchmark" in settings else nullcontext(),
        tensor_cores() if "tf32" in settings else nullcontext(),
    ):
        yield from time_only(session, group)


def _operator(replay: Replay) -> Operator:
    layouts = [CONTIGUOUS, own_layout(replay.call)]
    return Operator(
        replay.call.op,
        inputs=lambda **_: replay.arguments(),
        reference=replay.function,
        params=[replay.params],
        layouts=layouts,
        mutates=replay.written,
    )
