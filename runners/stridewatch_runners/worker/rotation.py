"""Times a call at several addresses.

Where a tensor happens to lie moves a kernel's time by up to 5%, and that depends on all that was allocated
before. Taking turns among copies keeps a case's time from changing with the cases around it.
"""

import itertools
from collections import deque
from collections.abc import Callable
from typing import Any

import torch

from stridewatch.operators import Function
from stridewatch_runners.checking.checker import Checker
from stridewatch_runners.checking.poison import stain

_MOST_COPIES = 16
_FEWEST_COPIES = 5
_USUAL_BYTES = 2**29


class Rotation:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        memory, outputs = checker.memory, [target.native for target in checker.expected.outputs]
        size = memory.size + sum(output.nbytes for output in outputs)
        local = all(geometry.placement == "device" for geometry in memory.geometries.values())
        room = _room(checker.problem.device) if local else 0
        wanted = min(max(_USUAL_BYTES // max(size, 1), _FEWEST_COPIES), _MOST_COPIES)
        count = max(min(wanted, room // max(size, 1)), 1)
        self._memories = [memory, *(memory.replica() for _ in range(count - 1))]
        # Outputs that are still alive make the allocator give the next ones other addresses.
        self._outputs: deque[Any] = deque(maxlen=count - 1)
        if count > 1:
            stain(outputs * count)

    def preparer(self, impl: Function) -> Callable[[], Callable[[], Any]]:
        memories = itertools.cycle(self._memories)

        def prepare() -> Callable[[], Any]:
            call = self._checker.prepare(impl, next(memories))
            return (lambda: self._outputs.append(call())) if self._outputs.maxlen else call

        return prepare


def _room(device: torch.device) -> int:
    """The bytes that copies may take. A CPU is timed with warm caches, and gets none."""
    return torch.cuda.mem_get_info(device)[0] // 8 if device.type == "cuda" else 0
