"""Which rows of a history ran on which card."""

from collections.abc import Sequence

import numpy as np

from stridewatch.analysis.measurements.arrays import Floats, running_sum


class Cards:
    """Cards are numbered in order of first use. Runs that name no card count as one."""

    def __init__(self, names: Sequence[str | None]) -> None:
        self.numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        self.of_row = np.array([self.numbers[name] for name in names], np.intp)
        self.order = np.argsort(self.of_row, kind="stable")
        self.rows = np.split(self.order, np.cumsum(np.bincount(self.of_row))[:-1])

    def __len__(self) -> int:
        return len(self.rows)

    def sums(self, matrix: Floats) -> Floats:
        """Column sums, with a row a card."""
        return np.stack([matrix[rows].sum(axis=0) for rows in self.rows])

    def running_sums(self, matrix: Floats) -> Floats:
        """For each cell, the sum of its column so far on the same card."""
        total = np.empty_like(matrix)
        for rows in self.rows:
            total[rows] = running_sum(matrix[rows])
        return total
