"""A run's results on disk as they come, so that it can go on after any interruption."""

import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.runfiles import write_whole
from stridewatch.schema.run import Result


@dataclass
class Journal:
    """A line that says what is being measured, then a result a line. A case's last line counts."""

    path: Path
    resume: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def begin(self, subject: Mapping[str, object]) -> dict[str, Result]:
        """The results so far. They are kept only if all that `subject` names is as it was."""
        lines = self.path.read_bytes().splitlines() if self.resume and self.path.exists() else []
        heading, results = json.dumps(subject, default=str), {}
        if lines:
            try:
                before = dict(json.loads(lines[0]))
            except (ValueError, TypeError):
                raise InputError(f"cannot resume: {self.path} is damaged. Start again, without --resume") from None
            if changed := [name for name, value in json.loads(heading).items() if before.get(name) != value]:
                reason = f"not the same as in the interrupted run: {', '.join(changed)}"
                raise InputError(f"cannot resume, since something is {reason}. Start again, without --resume")
        for line in lines[1:]:
            with suppress(ValueError):  # it was being written when the process ended
                result = Result.model_validate_json(line)
                results[result.case.id] = result
        write_whole(self.path, "".join([heading + "\n", *map(_line, results.values())]).encode())
        return results

    def add(self, result: Result) -> None:
        # A full disk costs the chance to resume, and not the run.
        with self._lock, suppress(OSError), self.path.open("a", encoding="utf-8") as file:
            file.write(_line(result))


def _line(result: Result) -> str:
    return result.model_dump_json(exclude_unset=True) + "\n"
