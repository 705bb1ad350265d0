"""What the compiler made of a call's Triton kernels, read from its output and so with no GPU."""

import importlib
import re
import subprocess
import tempfile
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

_WIDEST_BITS = 128
_LOAD = re.compile(r"\bld\.global[\w.:]*?(?:\.v(\d))?\.[bfsu](\d+)\s")
_STORE = re.compile(r"\bst\.global[\w.:]*?(?:\.v(\d))?\.[bfsu](\d+)\s")
_ASYNC_LOAD = re.compile(r"\bcp\.async\.c[ag]\.shared\.global[^;]*?\],[^;]*?\],\s*(0x[0-9a-f]+|\d+)")


def compiled_metrics(kernels: Sequence[Any]) -> dict[str, float]:
    """Sizes are the largest among the kernels, and the width of access is that of the widest."""
    if not kernels:
        return {}
    code = "\n".join(kernel.asm["ptx"] for kernel in kernels)
    metrics = access_metrics(code) | {"shared_bytes": max(kernel.metadata.shared for kernel in kernels)}
    if all(usage := [_resources(kernel.asm["cubin"]) for kernel in kernels]):
        metrics["registers"] = max(one["REG"] for one in usage)
        metrics["spill_bytes"] = max(one["STACK"] + one["LOCAL"] for one in usage)
    return metrics


def access_metrics(ptx: str) -> dict[str, float]:
    """How many loads, and stores, it takes to move 16 bytes. Bulk copies have no width."""
    widths = {
        name: [int(lanes or 1) * int(bits) for lanes, bits in pattern.findall(ptx)]
        for name, pattern in (("loads_per_16_bytes", _LOAD), ("stores_per_16_bytes", _STORE))
    }
    widths["loads_per_16_bytes"] += [8 * int(size, 0) for size in _ASYNC_LOAD.findall(ptx)]
    if "cp.async.bulk" in ptx:
        return {}
    return {name: max(_WIDEST_BITS / max(bits), 1) for name, bits in widths.items() if bits}


@lru_cache(maxsize=256)
def _resources(cubin: bytes) -> dict[str, int]:
    """Empty where Triton's copy of cuobjdump cannot tell."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        try:
            tool = importlib.import_module("triton").knobs.nvidia.cuobjdump.path
            said = subprocess.run([tool, "-res-usage", file.name], capture_output=True, text=True, check=True).stdout
        except (OSError, RuntimeError, subprocess.CalledProcessError):
            return {}
    usage = {name: int(count) for name, count in re.findall(r"\b(REG|STACK|LOCAL):(\d+)", said)}
    return usage if len(usage) == 3 else {}
