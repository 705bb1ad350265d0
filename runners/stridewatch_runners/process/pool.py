"""Workers that share the device, for all that is not timed."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

from stridewatch.errors import InputError
from stridewatch_runners.process.worker import Worker

T = TypeVar("T")


class Pool(AbstractContextManager["Pool"]):
    """Helpers of the main worker. They are gone, and the card is free, once the pool is closed."""

    def __init__(self, main: Worker, helpers: int) -> None:
        self.main = main
        self.helpers = [Worker(main.start, main.device, main.on_output) for _ in range(helpers)]

    def each(
        self,
        items: Iterable[T],
        do: Callable[[Worker, T], Sequence[T] | None],
        meanwhile: Callable[[], object] | None = None,
    ) -> None:
        """Deal the items out, and next any that `do` returns.

        The main worker takes its share, unless it has something to do `meanwhile`.
        """
        queue, lock = deque(items), threading.Lock()

        def work(worker: Worker) -> None:
            while True:
                with lock:
                    if not queue:
                        return
                    item = queue.popleft()
                try:
                    queue.extendleft(reversed(do(worker, item) or ()))
                except InputError:
                    if worker is self.main:
                        raise
                    # There may be no memory for one more process. The others do its share.
                    queue.appendleft(item)
                    self.helpers.remove(worker)
                    worker.close()
                    return

        with ThreadPoolExecutor(len(self.helpers) or 1) as threads:
            try:
                futures = [threads.submit(work, helper) for helper in list(self.helpers)]
                if meanwhile:
                    meanwhile()
                else:
                    work(self.main)
                for future in futures:
                    future.result()
            except BaseException:
                for helper in list(self.helpers):
                    helper.abandon()
                raise
        if not meanwhile:
            work(self.main)

    def __exit__(self, *details: object) -> None:
        with ThreadPoolExecutor(len(self.helpers) or 1) as threads:
            threads.map(Worker.close, self.helpers)
