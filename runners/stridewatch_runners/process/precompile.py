"""Fills Triton's and torch.compile's disk caches from several processes, before one has the card to itself."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from stridewatch.errors import InputError
from stridewatch_runners.cases.case import Group
from stridewatch_runners.measure.processor import usable_cores
from stridewatch_runners.process.worker import Worker

_PEER = "torch_compile"
_MOST_JOBS = 12
# A process takes some seconds to start, which fewer groups than this do not repay.
_GROUPS_A_JOB = 4


def useful_jobs(groups: int) -> int:
    jobs = min(usable_cores() * 3 // 4, groups // _GROUPS_A_JOB, _MOST_JOBS)
    return jobs if jobs > 2 else 0


def precompile(main: Worker, groups: Sequence[Group], jobs: int, timeout: float, on_group: Callable[[], None]) -> None:
    queue = deque(groups)
    cancelled = threading.Event()

    def work() -> None:
        with Worker(main.start, main.device) as worker, suppress(IndexError, InputError):
            while not cancelled.is_set() and worker.compile(queue.popleft(), timeout):
                on_group()

    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [pool.submit(work) for _ in range(jobs)]
            # The measuring worker loads torch.compile meanwhile. Any other impl's first call there must be checked.
            first = next((group.only([_PEER]) for group in groups if _PEER in group.impls), None)
            if first and not main.compile(first, timeout):
                main.stop()
            for future in futures:
                future.result()
        finally:
            cancelled.set()
