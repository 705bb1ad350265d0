"""Change points over history: steps, and slow creep."""

from stridewatch.analysis.changes.many import detect_many
from stridewatch.analysis.changes.single import Change, detect

__all__ = ["Change", "detect", "detect_many"]
