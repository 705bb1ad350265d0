"""What was assumed about a file, and what was left out of it."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Notes:
    remarks: dict[str, None] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def say(self, remark: str) -> None:
        self.remarks[remark] = None

    def count(self, what: str, number: int = 1) -> None:
        if number:
            self.counts[what] += number

    def leave_out(self, what: str, number: int = 1) -> None:
        self.count(f"left out, {what}", number)

    def absorb(self, other: "Notes") -> None:
        self.remarks |= other.remarks
        self.counts += other.counts

    def lines(self) -> list[str]:
        return [*self.remarks, *(f"{what}: {number}" for what, number in self.counts.items())]
