"""Other tools' results, as runs."""

from stridewatch.importers.reading import load_runs, load_together

__all__ = ["load_runs", "load_together"]
