"""Binary search over a line of commits, oldest first, where some give no answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

_MOST_STEPS = 60

IsBad = Callable[[str], bool | None]
"""None for a commit that does not build, or whose answer stays unsure."""


@dataclass(frozen=True)
class Span:
    """`skipped` holds the commits between the two."""

    good: str | None
    bad: str
    skipped: Sequence[str] = ()


def narrow(commits: Sequence[str], is_bad: IsBad) -> Span:
    """The first commit is known to be good, and the last to be bad."""
    good, bad, silent = 0, len(commits) - 1, set[int]()
    for _ in range(_MOST_STEPS):
        # Commits that do not build come in stretches, so look as far from those as can be.
        fences = sorted({good, bad} | {position for position in silent if good < position < bad})
        low, high = max(pairwise(fences), key=lambda gap: gap[1] - gap[0])
        if high - low < 2:
            break
        middle = (low + high) // 2
        answer = is_bad(commits[middle])
        if answer is None:
            silent.add(middle)
        elif answer:
            bad = middle
        else:
            good = middle
    return Span(commits[good], commits[bad], commits[good + 1 : bad])


def find_good(commits: Sequence[str], is_bad: IsBad) -> Span:
    """Look for any good commit, from the oldest that can be measured. Only the last is known, and it is bad."""
    silent, bad, position = -1, len(commits) - 1, 0
    while silent < position < bad:
        answer = is_bad(commits[position])
        if answer is False:
            return Span(commits[position], commits[bad])
        silent, bad = (position, bad) if answer is None else (silent, position)
        position = (silent + bad + 1) // 2
    return Span(None, commits[bad])
