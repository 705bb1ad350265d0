"""Other tools' results, as runs."""

from stridewatch.importers.comparing import load_runs

__all__ = ["load_runs"]
