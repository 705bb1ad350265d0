"""An operand's strides, spelled out and drawn."""

from dataclasses import dataclass
from itertools import pairwise

from stridewatch.schema.run import Operand

_DRAWN_ROWS, _DRAWN_COLUMNS = 3, 4


@dataclass(frozen=True)
class Strides:
    """`corner` holds the addresses, in elements, of the first few elements of the last two dims."""

    operand: Operand
    remarks: list[str]
    corner: list[list[int]]
    fastest: str | None  # `across` or `down`, where the corner shows the dim that is adjacent in memory


def explain_strides(operand: Operand) -> Strides:
    if not operand.shape or len(operand.shape) != len(operand.strides):
        return Strides(operand, [], [], None)
    (height, down), (width, across) = [(1, 0), *zip(operand.shape, operand.strides, strict=True)][-2:]
    corner = [
        [operand.offset + row * down + column * across for column in range(min(width, _DRAWN_COLUMNS))]
        for row in range(min(height, _DRAWN_ROWS))
    ]
    fastest = "across" if across == 1 and width > 1 else "down" if down == 1 and height > 1 else None
    return Strides(operand, _remarks(operand), corner, fastest)


def _remarks(operand: Operand) -> list[str]:
    shape, strides = operand.shape, operand.strides
    dims = [dim for dim, size in enumerate(shape) if size > 1]
    remarks = [f"Dim {dim} has stride 0, so it repeats the same memory." for dim in dims if strides[dim] == 0]
    walked = [dim for dim in dims if strides[dim]]
    order = sorted(walked, key=lambda dim: -strides[dim])
    if order != walked:
        remarks.append(f"In memory the dims run {', '.join(map(str, order))}, so dim {order[-1]} is innermost.")
    if order and strides[order[-1]] > 1:
        remarks.append(f"Neighbours along dim {order[-1]} lie {strides[order[-1]]:,} elements apart.")
    for outer, inner in pairwise(order):
        gap = strides[outer] - strides[inner] * shape[inner]
        if gap:
            how = f"skips {gap:,} unused" if gap > 0 else f"overlaps the last by {-gap:,}"
            remarks.append(f"Each step of dim {outer} {how} element{'s' * (abs(gap) != 1)}.")
    if operand.offset:
        remarks.append(f"It starts at element {operand.offset:,} of its storage.")
    if operand.placement != "device":
        remarks.append(f"It lies in {operand.placement} memory.")
    return remarks or ["Dense and row-major."]
