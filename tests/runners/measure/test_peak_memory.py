import torch

from stridewatch_runners.measure.timing.stopwatch import Stopwatch
from stridewatch_runners.measure.timing.timer import Contender


def test_peak_memory_is_what_a_call_holds_at_once():
    x = torch.ones(1000)

    def in_turn():
        for _ in range(3):
            torch.empty(50_000)

    def with_scratch():
        scratch = torch.empty(50_000)
        return x + scratch[:1000]

    calls = [lambda: x.mul_(1), lambda: x + x, in_turn, with_scratch]
    contenders = [Contender(lambda call=call: call, 10) for call in calls]
    peaks = [timing.metrics["peak_bytes"] for timing in Stopwatch(torch.device("cpu"), samples=2).time(contenders)]
    assert peaks[0] < 100
    assert peaks[1:] == [4_000, 200_000, 204_000]
