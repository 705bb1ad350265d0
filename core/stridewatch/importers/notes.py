"""What was assumed about a file, and what was left out of it."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Notes:
    """`weighty` are the remarks and counts that bear on a verdict: guesses, and what may have been a measurement."""

    remarks: dict[str, None] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    weighty: set[str] = field(default_factory=set)

    def say(self, remark: str) -> None:
        self.remarks[remark] = None

    def warn(self, remark: str) -> None:
        self.say(remark)
        self.weighty.add(remark)

    def count(self, what: str, number: int = 1, *, weighty: bool = False) -> None:
        if number:
            self.counts[what] += number
            if weighty:
                self.weighty.add(what)

    def leave_out(self, what: str, number: int = 1) -> None:
        self.count(f"left out, {what}", number, weighty=True)

    def pass_over(self, what: str, number: int = 1) -> None:
        """Leave out what a sound file has besides its measurements."""
        self.count(f"left out, {what}", number)

    def absorb(self, other: "Notes") -> None:
        self.remarks |= other.remarks
        self.counts += other.counts
        self.weighty |= other.weighty

    def lines(self) -> list[str]:
        return [*self.remarks, *(f"{what}: {number}" for what, number in self.counts.items())]

    def weighty_lines(self) -> list[str]:
        keys = [*self.remarks, *self.counts]
        return [line for key, line in zip(keys, self.lines(), strict=True) if key in self.weighty]
