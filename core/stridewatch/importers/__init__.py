"""Other tools' results, as runs."""

from stridewatch.importers.comparing import load_runs, load_together

__all__ = ["load_runs", "load_together"]
