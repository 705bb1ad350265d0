"""Which tiles suit an operator that works along a dim, given how long its lines are and which way they lie."""

from dataclasses import dataclass
from typing import Literal

from stridewatch_kernels.shared.plans.card import Card
from stridewatch_kernels.shared.plans.geometry import SECTOR_BYTES, WARP, ceil_div, ceil_pow2

Policies = tuple[str, str, str]  # for eviction from L2: of a read that will be repeated, the last read, and the write
_PLAIN = ("", "", "")
_KEEP = ("evict_last", "evict_first", "")
_MOST_SPLITS = 512  # one program merges a line's summaries


@dataclass(frozen=True)
class Job:
    """A `total` reads each line once. A `scan` or a `rescale` also writes it, once it has a summary of the line."""

    kind: Literal["total", "scan", "rescale"]
    summary: int = 1  # how many numbers summarise a stretch of a line
    inputs: int = 1  # how many operands after the output are as large as the problem
    reverse: bool = False


@dataclass(frozen=True)
class Lines:
    """What the choice of a cut depends on."""

    job: Job
    length: int
    count: int
    itemsize: int
    across: bool  # whether some large operand's neighbours in memory belong to different lines


@dataclass(frozen=True)
class LineCut:
    """What the planner decides. The rest of a LinePlan follows from it."""

    block: int
    lines: int
    steps: int
    warps: int
    vector: int  # the most elements that one instruction may move across the lines
    ahead_bytes: int  # how far the first read of split lines runs ahead of the second
    policies: Policies


@dataclass(frozen=True)
class Style:
    """A tile for one class of problem."""

    piece: int  # bytes across the lines, at least
    area: int  # elements, of all inputs together
    per_thread: int
    vector_bytes: int  # across the lines
    policies: Policies
    ahead: float | None  # the share of L2 between the two reads of a split line. With None, a program takes it whole.


# By class, and by whether memory runs across the lines. These follow from register counts, and are not yet tuned.
_STYLES = {
    ("total", False): Style(1, 2048, 16, 16, _PLAIN, 0),
    ("total", True): Style(256, 4096, 16, 16, _PLAIN, 0),
    ("short", False): Style(1, 4096, 32, 16, _PLAIN, None),
    ("short", True): Style(64, 16384, 32, 16, _PLAIN, None),
    ("medium", False): Style(1, 8192, 32, 16, _KEEP, 0.12),
    ("medium", True): Style(128, 8192, 32, 16, _KEEP, 0.12),
    ("rescale", False): Style(1, 8192, 32, 16, _KEEP, 0.12),
    ("rescale", True): Style(128, 8192, 32, 16, _KEEP, 0.12),
    ("scan", False): Style(1, 8192, 32, 16, _KEEP, 0.12),
    ("scan", True): Style(128, 8192, 32, 16, _KEEP, 0.12),
}


def _class_of(lines: Lines) -> tuple[str, bool]:
    """A program holds short lines whole. Long ones go by their job."""
    short, medium = (512, 1024) if lines.across else (8192, 32768)
    length = lines.length * max(lines.itemsize // 4, 1)
    if lines.job.kind == "total" or length > medium:
        return lines.job.kind, lines.across
    return "short" if length <= short else "medium", lines.across


def choose_cut(lines: Lines, card: Card) -> LineCut:
    name, across = _class_of(lines)
    style, size, inputs = _STYLES[name, across], lines.itemsize, lines.job.inputs
    length, count, words = ceil_pow2(lines.length), ceil_pow2(lines.count), max(size // 4, 1)
    # A small problem gets small tiles, so that there are more of them.
    fair_share = max(ceil_pow2(lines.length * lines.count // (2 * card.processors)), 1024)
    area, width = style.area // inputs // words, min(ceil_div(style.piece, size), count)
    if fair_share < area:
        width = min(width, SECTOR_BYTES // size)
        area = min(max(fair_share, length * width), area)
    block = length if name == "short" else min(area // width, length)
    width = min(max(area // block, 1), count)
    warps = min(max(block * width * inputs * words // style.per_thread // WARP, 1), 32)
    tiles, groups = ceil_div(lines.length, block), ceil_div(lines.count, width)
    if name == "total":
        splits = max(min(card.processors * card.threads // (2 * warps * WARP) // groups, tiles // 4), 1)
    else:
        splits = 1 if style.ahead is None and groups >= card.processors else _MOST_SPLITS
    ahead = int((style.ahead or 0.12) * card.l2_bytes)
    return LineCut(block, width, ceil_div(tiles, splits), warps, style.vector_bytes // size, ahead, style.policies)
