import threading
from collections import defaultdict

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from stridewatch_runners.capture.inside.recorder import Recorder
from stridewatch_runners.capture.inside.spool import read_spool


def first(x):
    x = x.sigmoid()
    return x.tanh()


def second(x):
    x = x.softmax(0)
    return x.log_softmax(0)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_backward_pass_in_its_own_thread_keeps_the_lines_under_checkpointing(reentrant, tmp_path, one_thread):
    recorder = Recorder(tmp_path)

    def in_a_thread(function):
        thread = threading.Thread(target=recorder.within, args=[function])
        thread.start()
        thread.join()

    def step():
        x = torch.ones(3, requires_grad=True)
        for block in (first, second):
            x = checkpoint(block, x, use_reentrant=reentrant)
        in_a_thread(x.sum().backward)

    in_a_thread(step)
    names, lines = {}, defaultdict(set)
    for tally, _, _ in read_spool(next(tmp_path.glob("*.calls"))):
        lines[names.setdefault(tally["entry"], tally.get("name")).removeprefix("aten::")].add(tally["line"])
    forward = [lines[op] for op in ("sigmoid", "tanh", "_softmax", "_log_softmax")]
    backward = ("sigmoid_backward", "tanh_backward", "_softmax_backward_data", "_log_softmax_backward_data")
    assert [lines[op] for op in backward] == forward
    assert len(set().union(*forward)) == 4
