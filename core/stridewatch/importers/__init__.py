"""Other tools' results, as runs."""

from stridewatch.importers.reading import load_runs

__all__ = ["load_runs"]
