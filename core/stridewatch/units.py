"""Units: what a spelling means, its size in the canonical unit, and which way is better.

A canonical unit is part of a series' key, so a spelling that is known here must keep its canonical unit for good.
"""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Better = Literal["lower", "higher", "neither"]

TIME = "us"
BYTES = "B"


@dataclass(frozen=True)
class Unit:
    """`value * scale` is in `canonical`. `better` is None where the unit does not tell."""

    canonical: str
    scale: float
    better: Better | None


_DECIMAL = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_SHOWN = {
    TIME: {"ps": 1e-6, "ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6},
    **{unit: {prefix + unit: size for prefix, size in _DECIMAL.items()} for unit in (BYTES, "B/s", "FLOP/s")},
}

_PREFIXES = {prefix.lower(): size for prefix, size in _DECIMAL.items()}
_PREFIXES |= {"kilo": 1e3, "mega": 1e6, "giga": 1e9, "tera": 1e12, "peta": 1e15}
_BINARY = {
    prefix: 1024.0**power
    for power, name in enumerate(("kibi", "mebi", "gibi", "tebi", "pebi"), 1)
    for prefix in (name, f"{name[0]}i")
}
_MICROSECONDS = {
    spelling: size
    for size, spellings in {
        1e-6: "ps psec picosecond",
        1e-3: "ns nsec nano nanosec nanosecond",
        1.0: "us usec micro microsec microsecond",
        1e3: "ms msec milli millisec millisecond",
        1e6: "s sec second",
        6e7: "min minute",
        3.6e9: "h hr hour",
    }.items()
    for word in spellings.split()
    for spelling in ((word, f"{word}s") if len(word) > 2 else (word,))
}
_REPETITIONS = {"op", "operation", "it", "iter", "iteration", "call", "run", "loop"}
_COUNTED = {
    **dict.fromkeys(_REPETITIONS, "op"),
    **dict.fromkeys(("elem", "element", "item"), "item"),
    **dict.fromkeys(("req", "request"), "request"),
    **dict.fromkeys(("tok", "token"), "token"),
    **dict.fromkeys(("img", "image"), "image"),
    **{noun: noun for noun in ("sample", "frame", "row")},
}


def _spellings() -> dict[str, Unit]:
    """Every unit that is one word, in lower case."""
    units = {name: Unit(TIME, size, "lower") for name, size in _MICROSECONDS.items()}
    for prefix, size in (_PREFIXES | _BINARY).items():
        # Memory used and memory free share a unit, so bytes have no direction.
        units |= {prefix + name: Unit(BYTES, size, None) for name in ("b", "byte", "bytes")}
        units[f"{prefix}bps"] = Unit("B/s", size, "higher")
        units[f"{prefix}flops"] = Unit("FLOP/s", size, "higher")
    units |= {f"{prefix}ops": Unit("op/s", _PREFIXES[prefix], "higher") for prefix in "kmgt"}
    for name in ("cycle", "instruction", "alloc"):
        units[name] = units[f"{name}s"] = Unit(f"{name}s", 1.0, "lower")
    units |= dict.fromkeys(("%", "percent", "pct"), Unit("%", 1.0, None))
    units |= {"fps": Unit("frame/s", 1.0, "higher"), "rps": Unit("request/s", 1.0, "higher")}
    units["qps"] = units["rps"]
    return units | {"speedup": Unit("speedup", 1.0, "higher"), "joules": Unit("J", 1.0, "lower")}


_WORDS = _spellings()
_BITS_A_SECOND = re.compile(r"([kKMGT])b(?:ps|/s)|([kKMGT]?)bits?/s")
# `ms (median)` or `time (ms)`. Brackets with a figure or a divisor in them would change the unit.
_REMARKED = re.compile(r"([^()]+)\((?!per\b)([^()/\d]+)\)")


@lru_cache(maxsize=4096)
def parse_unit(text: str) -> Unit:
    """Read a unit. One that is not known stands for itself and has no direction."""
    remarked = _REMARKED.fullmatch(text)
    known = known_unit(text) or (remarked and (known_unit(remarked[1]) or known_unit(remarked[2])))
    return known or Unit(text, 1.0, None)


def known_unit(text: str) -> Unit | None:
    """The unit that a text spells, if it spells one."""
    spelled = " ".join(unicodedata.normalize("NFKC", text).split()).removesuffix(".")
    if bits := _BITS_A_SECOND.fullmatch(spelled):
        return Unit("B/s", _PREFIXES[(bits[1] or bits[2]).lower()] / 8, "higher")
    words = spelled.lower().replace("\N{GREEK SMALL LETTER MU}", "u").replace("_", " ").replace(" per ", "/")
    top, slash, bottom = (part.strip() for part in words.rpartition("/"))
    if not slash:
        return _WORDS.get(bottom)
    # An axis is often labelled with its quantity over its unit.
    if bottom in _MICROSECONDS and top in ("time", "latency", "runtime", "duration"):
        return _WORDS[bottom]
    if bottom in _MICROSECONDS and top not in _MICROSECONDS:
        return _rate(top, 1e6 / _MICROSECONDS[bottom])
    cost = _WORDS.get(top)
    if cost and cost.better != "higher" and bottom.removesuffix("s") in _REPETITIONS:
        return Unit(cost.canonical, cost.scale, "lower")
    if cost and cost.canonical == TIME and bottom:
        return Unit(f"{TIME}/{bottom}", cost.scale, "lower")
    return None


def _rate(counted: str, periods_a_second: float) -> Unit:
    amount = _WORDS.get(counted) or _WORDS.get(f"{counted}s")
    if amount and amount.canonical in (BYTES, "FLOP/s"):
        return Unit("B/s" if amount.canonical == BYTES else "FLOP/s", amount.scale * periods_a_second, "higher")
    for prefix, size in _PREFIXES.items():
        noun = counted.removeprefix(prefix).strip().removesuffix("s")
        if counted.startswith(prefix) and noun in _COUNTED:
            return Unit(f"{_COUNTED[noun]}/s", size * periods_a_second, "higher")
    unwanted = any(word in counted for word in ("error", "fail", "miss", "fault", "drop", "alloc"))
    return Unit(f"{counted or 'op'}/s", periods_a_second, "lower" if unwanted else "higher")


def format_value(value: float, canonical: str) -> str:
    """Spell a value of a canonical unit for people, to three significant figures."""
    name, scaled = canonical, value
    for larger, size in _SHOWN.get(canonical, {}).items():  # smallest first
        if size > abs(value) or math.isnan(value):
            break
        name, scaled = larger, value / size
    return f"{scaled:,.0f} {name}" if abs(scaled) >= 100 else f"{scaled:.3g} {name}"
