"""Keeps torch.compile honest over a sweep."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from stridewatch.operators import Function

_RECOMPILES = 64


class Dynamo:
    """Left alone, it would turn to dynamic shapes at the second layout, and to eager in silence at the ninth."""

    def __init__(self) -> None:
        self._compiles: dict[int, bool] = {}
        self._frames_at_reset = 0

    def reset(self) -> None:
        """Forget what was compiled, so that a case's code does not depend on the cases before it."""
        if module := sys.modules.get("torch._dynamo"):
            module.config.recompile_limit = max(module.config.recompile_limit, _RECOMPILES)
            module.config.fail_on_recompile_limit_hit = not module.config.suppress_errors
            if _frames() != self._frames_at_reset:
                module.reset()
                self._frames_at_reset = _frames()

    def may_compile(self, impl: Function) -> bool:
        return self._compiles.get(id(impl), "torch._dynamo" in sys.modules)

    def compiles(self, impl: Function) -> bool:
        """Whether an impl has been seen to."""
        return self._compiles.get(id(impl), False)

    @contextmanager
    def observing(self, impl: Function) -> Iterator[None]:
        before = _frames()
        yield
        self._compiles[id(impl)] = self._compiles.get(id(impl), False) or _frames() != before


def _frames() -> int:
    utils = sys.modules.get("torch._dynamo.utils")
    return int(utils.counters["frames"]["total"] + utils.counters["stats"]["unique_graphs"]) if utils else 0
