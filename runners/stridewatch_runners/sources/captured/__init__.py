"""A suite that is a calls file: an operator for each distinct call of a captured program."""

from pathlib import Path

import torch

from stridewatch.callfiles import own_layout
from stridewatch.cases import CONTIGUOUS
from stridewatch.operators import Operator
from stridewatch_runners.measure.timing_only import time_only
from stridewatch_runners.sources.captured.replay import Replay, read_replays
from stridewatch_runners.sources.suite import Suite


def load(name: str, device: torch.device) -> Suite:
    replays = read_replays(Path(name), device)
    return Suite([_operator(replay) for replay in replays], lambda at: (replays[at].script(), "call"), time_only)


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
