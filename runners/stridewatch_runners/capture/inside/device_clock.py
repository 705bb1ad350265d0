"""Times a few calls on the GPU without making the program wait for them."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import torch

# The GPU spins for about this long, so that a call is enqueued before its first event is reached.
_HOLD_NS = 50_000
_CYCLES_A_NANOSECOND = 2
_SHORTEST_NS = 1_000


class DeviceClock:
    def __init__(self, took: Callable[[int, int], None]) -> None:
        self._took = took
        self.pending: deque[tuple[int, Any, Any, int]] = deque()

    def start(self) -> tuple[Any, int] | None:
        """None where an event would disturb the program."""
        if not torch.cuda.is_initialized() or torch.cuda.is_current_stream_capturing():  # type: ignore[no-untyped-call]
            return None
        torch.cuda._sleep(_HOLD_NS * _CYCLES_A_NANOSECOND)  # type: ignore[no-untyped-call]
        return _event(), time.perf_counter_ns()

    def stop(self, tally: int, started: tuple[Any, int]) -> None:
        """If the GPU has reached the first event by now, it has been waiting for the host, as while a kernel loads."""
        start, began = started
        waited = max(time.perf_counter_ns() - began - _HOLD_NS, 0) if start.query() else 0
        self.pending.append((tally, start, _event(), waited))

    def collect(self, wait: bool = False) -> None:
        if torch.cuda.is_current_stream_capturing():
            return
        while True:
            try:
                tally, start, end, waited = span = self.pending.popleft()
            except IndexError:
                return
            if wait:
                end.synchronize()
            if not end.query():
                self.pending.appendleft(span)
                return
            self._took(tally, max(int(start.elapsed_time(end) * 1e6) - waited, _SHORTEST_NS))


def _event() -> Any:
    event = torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]
    event.record()
    return event
