"""The layout matrix: for each impl, a heat map of arrangements against problems."""

import math
from bisect import bisect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stridewatch_dashboards import rendering
from stridewatch_dashboards.views.grid import Grid
from stridewatch_dashboards.views.sheet import Sheet

MOST_COLUMNS = 48
_UNTIMED = {"incorrect": "wrong", "crashed": "crash", "skipped": "skip", "checked": "\N{CHECK MARK}"}


@dataclass(frozen=True)
class Scale:
    """`edges` rise, and part seven shades. `worse_upward` tells at which end the warm ones lie."""

    name: str
    title: str
    edges: tuple[float, ...]
    worse_upward: bool
    spell: Callable[[float], str]
    measure: Callable[[Sheet], list[float]]

    def shade(self, number: float) -> int:
        """From 0, the best, to 6."""
        step = bisect(self.edges, round(number, 2))  # as the cell spells it
        return step if self.worse_upward else len(self.edges) - step

    @property
    def legend(self) -> list[str]:
        """What each shade stands for, from the best."""
        labels = [
            f"<{self.spell(self.edges[0])}",
            *(f"\N{GREATER-THAN OR EQUAL TO}{self.spell(e)}" for e in self.edges),
        ]
        return labels if self.worse_upward else labels[::-1]


SCALES = (
    Scale(
        "copy", "% of copy bandwidth", (0.12, 0.25, 0.4, 0.55, 0.7, 0.85), False, rendering.share, lambda s: s.of_copy
    ),
    Scale(
        "reference",
        "Ratio to the reference",
        (0.5, 0.75, 0.9, 1.1, 1.5, 3),
        True,
        rendering.ratio,
        lambda s: s.over_reference,
    ),
)


class Cell(NamedTuple):
    position: int
    text: str
    style: str
    title: str


@dataclass(frozen=True)
class Panel:
    title: str
    columns: list[str]
    rows: list[tuple[str, list[Cell | None]]]


@dataclass(frozen=True)
class Matrix:
    """With no `scale`, nothing gives a mark to measure by, and cells hold plain values."""

    grid: Grid
    scale: Scale | None
    scales: list[Scale]
    panels: list[Panel]


def build_matrix(
    sheet: Sheet, grid: Grid, rows: Sequence[str], impls: Sequence[str], colour: str, failing: Collection[int | None]
) -> Matrix:
    scales = [scale for scale in SCALES if _applies(scale, sheet, grid)]
    scale = next((scale for scale in scales if scale.name == colour), scales[0] if scales else None)

    def panel(title: str, heads: list[str], keys: list[tuple[str, str]]) -> Panel:
        found = [(row, [grid.cells.get((impl, row, column)) for impl, column in keys]) for row in rows]
        cells = [
            (row, [None if at is None else _cell(sheet, at, scale, at in failing) for at in positions])
            for row, positions in found
            if any(at is not None for at in positions)
        ]
        return Panel(title, heads, cells)

    if grid.flat:
        panels = [panel("", list(impls), [(impl, grid.columns[0]) for impl in impls])]
    else:
        columns = grid.columns[:MOST_COLUMNS]
        heads = [column or "default" for column in columns]
        panels = [panel(impl, heads, [(impl, column) for column in columns]) for impl in impls]
    return Matrix(grid, scale, scales, [one for one in panels if one.rows])


def _applies(scale: Scale, sheet: Sheet, grid: Grid) -> bool:
    if scale.name == "reference" and grid.impls == [sheet.heading.reference]:
        return False
    numbers = scale.measure(sheet)
    return any(math.isfinite(numbers[position]) for position in grid.cells.values())


def _cell(sheet: Sheet, position: int, scale: Scale | None, fails: bool) -> Cell:
    entry, status, mark = sheet.entries[position], sheet.statuses[position], " fails" * fails
    name = f"{entry.impl}, {entry.params.words or entry.op}"
    if status != "ok":
        return Cell(position, _UNTIMED[status], status + mark, f"{name}: {rendering.label(status)}")
    value = rendering.value(sheet.values[position], entry.unit)
    title = f"{name}: {value}{', fails the run' * fails}"
    if scale is None or not math.isfinite(number := scale.measure(sheet)[position]):
        return Cell(position, value, f"plain{mark}", title)
    return Cell(position, scale.spell(number), f"shade{scale.shade(number)}{mark}", title)
