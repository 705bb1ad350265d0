"""Name what changed around the code: a driver, torch, Triton."""

from collections.abc import Mapping

_LIKELIEST = ("driver", "cuda", "torch", "triton")
_MOST_NAMED = 4


def describe_changes(before: Mapping[str, str], after: Mapping[str, str]) -> str | None:
    """`triton 3.6.0 to 3.7.0`, or None. A version that only one side recorded is not known to have changed."""
    changed = sorted(
        (name for name in before.keys() & after.keys() if before[name] != after[name]),
        key=lambda name: (name.lower() not in _LIKELIEST, name),
    )
    parts = [f"{name} {before[name]} to {after[name]}" for name in changed[:_MOST_NAMED]]
    if len(changed) > _MOST_NAMED:
        parts.append(f"and {len(changed) - _MOST_NAMED} more")
    return ", ".join(parts) or None
