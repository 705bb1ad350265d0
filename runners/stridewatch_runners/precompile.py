"""Fills Triton's and torch.compile's disk caches from several processes, before one has the card to itself."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from stridewatch.errors import InputError
from stridewatch_runners.process import Worker, WorkerLost
from stridewatch_runners.protocol import Compile, Done, Group, Start

_MOST_JOBS = 12
# A process takes some seconds to start, which fewer groups than this do not repay.
_GROUPS_A_JOB = 4


def useful_jobs(groups: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    jobs = min(cores * 3 // 4, groups // _GROUPS_A_JOB, _MOST_JOBS)
    return jobs if jobs > 2 else 0


def precompile(
    start: Start, device: str | None, groups: Sequence[Group], jobs: int, timeout: float, on_group: Callable[[], None]
) -> None:
    queue = deque(groups)
    cancelled = threading.Event()

    def work() -> None:
        # A process that fails just leaves: the measuring worker meets the same fault and reports it.
        with Worker(start, device) as worker, suppress(IndexError, InputError, WorkerLost):
            while not cancelled.is_set():
                worker.send(Compile(group=queue.popleft()))
                while not isinstance(message := worker.receive(timeout), Done):
                    pass
                on_group()
                if message.tainted:
                    return

    with ThreadPoolExecutor(jobs) as pool:
        try:
            for future in [pool.submit(work) for _ in range(jobs)]:
                future.result()
        finally:
            cancelled.set()
