"""Every layout, by name."""

from dataclasses import dataclass

from stridewatch.cases import CONTIGUOUS
from stridewatch.errors import InputError
from stridewatch_runners.cases.layouts import aliasing, orders, spacing
from stridewatch_runners.cases.layouts.geometry import Layout


@dataclass(frozen=True)
class Entry:
    """`default` ones are swept unless a suite says otherwise. `paired` ones take another operand's name."""

    layout: Layout
    default: bool = False
    paired: bool = False


LAYOUTS = {
    CONTIGUOUS: Entry(orders.contiguous, default=True),
    "transposed": Entry(orders.transposed, default=True),
    "channels_last": Entry(orders.channels_last, default=True),
    "swapped": Entry(orders.swapped, default=True),
    "reversed": Entry(orders.reversed_, default=True),
    "padded": Entry(spacing.padded, default=True),
    "stepped": Entry(spacing.stepped, default=True),
    "offset": Entry(spacing.offset, default=True),
    "expanded": Entry(spacing.expanded, default=True),
    "given": Entry(spacing.given, default=True),
    "aliased": Entry(aliasing.aliased, default=True, paired=True),
    "overlapping": Entry(aliasing.overlapping, default=True, paired=True),
    "overlapping_storage": Entry(aliasing.overlapping_storage, default=True, paired=True),
    "broadcast": Entry(spacing.broadcast),
    "order": Entry(orders.order),
    "strides": Entry(spacing.strides),
    "huge": Entry(spacing.huge),
    "pinned": Entry(spacing.whole("pinned")),
    "pinned_slice": Entry(spacing.sliced("pinned")),
    "peer": Entry(spacing.whole("peer")),
    "peer_slice": Entry(spacing.sliced("peer")),
}


def find_layout(text: str) -> Entry:
    """The entry for `padded` or `padded:8`."""
    name = text.partition(":")[0]
    if name not in LAYOUTS:
        raise InputError(f"there is no layout {name!r}; choose from {', '.join(LAYOUTS)}")
    return LAYOUTS[name]
