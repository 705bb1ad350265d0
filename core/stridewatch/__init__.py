"""Benchmarks and regression tracking for GPU kernels under real memory layouts."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stridewatch.client import Client
    from stridewatch.operators import Operator
    from stridewatch_runners.testing.asserting import assert_layouts as assert_layouts

__all__ = ["Client", "Operator"]

# Loaded on first use, so that `stridewatch --help` and `detect` start quickly.
_HOMES = {
    "Client": "stridewatch.client",
    "Operator": "stridewatch.operators",
    "assert_layouts": "stridewatch_runners.testing.asserting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
