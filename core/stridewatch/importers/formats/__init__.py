"""A module a format, with two functions of a `Source`: `recognises`, and `read`, which yields a `Draft` a run."""

from importlib import import_module
from types import ModuleType

# By the name that `--format` takes. The first that recognises a file reads it, so the loosest formats come last.
FORMATS = {
    "ncu": "ncu",
    "cutlass-profiler": "cutlass",
    "flaggems": "flaggems",
    "pytest-benchmark": "pytest_benchmark",
    "google-benchmark": "google_benchmark",
    "nvbench": "nvbench",
    "pytorch-v3": "pytorch_v3",
    "asv": "asv",
    "burn-bench": "burn_bench",
    "gha-data-js": "gha_history",
    "gha-custom": "gha_custom",
    "liger-kernel": "liger",
    "bencher-bmf": "bencher",
    "table": "plain_table.importer",
    "triton-perf-report": "triton_report",
}


def importer(name: str) -> ModuleType:
    return import_module(f"{__name__}.{FORMATS[name]}")
