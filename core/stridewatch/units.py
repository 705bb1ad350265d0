"""Units: what a spelling means, its size in the canonical unit, and which way is better."""

from dataclasses import dataclass
from typing import Literal

Better = Literal["lower", "higher", "neither"]

TIME = "us"
_MICROSECONDS = {"ps": 1e-6, "ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}
_BYTES_A_SECOND = {"B/s": 1.0, "kB/s": 1e3, "MB/s": 1e6, "GB/s": 1e9, "TB/s": 1e12}


@dataclass(frozen=True)
class Unit:
    """`value * scale` is in `canonical`. `better` is None where the unit does not tell."""

    canonical: str
    scale: float
    better: Better | None


def parse_unit(text: str) -> Unit:
    """Read a unit. One that is not known stands for itself and has no direction."""
    if text in _MICROSECONDS:
        return Unit(TIME, _MICROSECONDS[text], "lower")
    if text in _BYTES_A_SECOND:
        return Unit("B/s", _BYTES_A_SECOND[text], "higher")
    return Unit(text, 1.0, None)


def format_value(value: float, canonical: str) -> str:
    """Spell a value of a canonical unit for people, to three significant figures."""
    scales = {TIME: _MICROSECONDS, "B/s": _BYTES_A_SECOND}.get(canonical, {canonical: 1.0})
    name = max((n for n in scales if scales[n] <= abs(value)), key=scales.__getitem__, default=canonical)
    scaled = value / scales[name]
    return f"{scaled:,.0f} {name}" if abs(scaled) >= 100 else f"{scaled:.3g} {name}"
