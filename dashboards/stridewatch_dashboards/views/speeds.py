"""Each operator's speed against the reference, over all its cases."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from stridewatch_dashboards.views.sheet import Sheet


@dataclass(frozen=True)
class Speed:
    """Ratios are costs over the reference's, so above 1 is slower."""

    sheet: Sheet
    op: str
    impl: str
    cases: int
    typical: float
    worst_position: int
    of_copy: float | None

    @property
    def worst(self) -> float:
        return self.sheet.over_reference[self.worst_position]


def speeds(sheet: Sheet) -> Iterator[Speed]:
    ratios = sheet.over_reference
    for (op, impl), positions in sheet.catalog.kernels.items():
        compared = [at for at in positions if math.isfinite(ratios[at])]
        if compared and impl != sheet.heading.reference:
            shares = [sheet.of_copy[at] for at in compared if sheet.of_copy[at] > 0]
            typical, worst = geometric_mean([ratios[at] for at in compared]), max(compared, key=ratios.__getitem__)
            yield Speed(sheet, op, impl, len(compared), typical, worst, geometric_mean(shares) if shares else None)
