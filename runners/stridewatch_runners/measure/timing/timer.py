"""What every timer takes and gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol


@dataclass(eq=False)
class Contender:
    """`prepare` runs outside the timed span, and returns the call to time."""

    prepare: Callable[[], Callable[[], Any]]
    estimate_us: float
    host_us: float | None = None


@dataclass(frozen=True)
class Work:
    """One kernel, copy or memset of one call."""

    name: str
    time_us: float
    kind: Literal["kernel", "memcpy", "memset"] = "kernel"
    layout_copy: bool = False


@dataclass(frozen=True)
class Sample:
    """`work` and `syncs` are None where the timer cannot see them."""

    time_us: float
    work: tuple[Work, ...] | None = None
    syncs: int | None = None


class Timer(Protocol):
    name: str
    overhead_us: float
    """What a sample costs beside the call itself."""

    def take(self, schedule: Sequence[Contender]) -> list[Sample | None]:
        """One sample for each entry, in order. None stands for one that the timer did not see whole."""
