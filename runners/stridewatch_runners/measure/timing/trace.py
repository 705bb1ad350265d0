"""Reads a profiler trace into samples. It needs no GPU."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from stridewatch_runners.measure.timing.timer import Sample, Work

_LAUNCH = re.compile(r"cu(da)?(Launch(Cooperative)?Kernel|GraphLaunch|Memcpy|Memset)")
_SYNC = re.compile(r"cu(da)?(Stream|Device|Event|Ctx)Synchronize|cudaMemcpy$|cuMemcpyDtoH(_v2)?$")
_LAYOUT_COPY = re.compile(
    r"gpu_kernel_impl_nocast<.*direct_copy_kernel"  # torch's copy between strides, with no change of dtype
    r"|nchwToNhwc|nhwcToNchw"
    r"|^triton_poi_fused(_(clone|contiguous|copy|permute|t|transpose|view|_unsafe_view))+_\d+$"
    r"|^_*(permute|transpose|contiguous)(_copy)?(_kernel)?$"
)
_FUNCTOR = re.compile(r"\w*(?:[Ff]unctor|_cuda|_kernel_impl|Ops|Epilogue)\w*")
_WRAPPER = re.compile(r"gpu_kernel_impl\w*|[AB]?(Unary|Binary)Functor")


@dataclass(frozen=True, slots=True)
class Record:
    """A call of the CUDA API, or work on the device. Work has the `correlation` of the call that launched it."""

    name: str
    correlation: int
    on_device: bool
    start_ns: int = 0
    duration_ns: int = 0


def read_samples(records: Sequence[Record], opening: str, closing: str, count: int) -> list[Sample | None] | None:
    """Split a trace at the kernels that open and close each call. None where one of those is missing."""
    ordered = sorted(records, key=lambda record: (record.correlation, record.start_ns))
    ids = [record.correlation for record in ordered]
    opens = [record.correlation for record in ordered if record.name == opening]
    closes = [record.correlation for record in ordered if record.name == closing]
    if not len(opens) == len(closes) == count:
        return None
    return [_sample(ordered[bisect_right(ids, a) : bisect_left(ids, b)]) for a, b in zip(opens, closes, strict=True)]


def _sample(records: Sequence[Record]) -> Sample | None:
    work = [record for record in records if record.on_device]
    calls = [record for record in records if not record.on_device]
    seen = {record.correlation for record in work}
    if any(_LAUNCH.match(call.name) and call.correlation not in seen for call in calls):
        return None
    return Sample(
        time_us=_busy_ns(work) / 1e3,
        work=tuple(Work(short_name(r.name), r.duration_ns / 1e3, _kind(r.name), is_layout_copy(r.name)) for r in work),
        syncs=sum(1 for call in calls if _SYNC.match(call.name)),
    )


def _busy_ns(work: Sequence[Record]) -> int:
    """The time in which anything ran. Gaps that wait for the host do not count, and overlaps count once."""
    busy = reached = 0
    for record in sorted(work, key=lambda record: record.start_ns):
        end = record.start_ns + record.duration_ns
        busy += max(end - max(record.start_ns, reached), 0)
        reached = max(reached, end)
    return busy


def _kind(name: str) -> Literal["kernel", "memcpy", "memset"]:
    return "memcpy" if name.startswith("Memcpy ") else "memset" if name.startswith("Memset ") else "kernel"


@lru_cache(maxsize=1024)
def is_layout_copy(name: str) -> bool:
    return _LAYOUT_COPY.search(name) is not None


@lru_cache(maxsize=1024)
def short_name(name: str) -> str:
    """`reduce_kernel<sum_functor>`, for a C++ name whose templates and arguments run to thousands of characters."""
    if _kind(name) != "kernel":
        return name
    head, *rest = re.split(r"[<(]", name.removeprefix("void ").replace("(anonymous namespace)::", ""), maxsplit=1)
    head = head.rpartition("::")[2]
    telling = [word for word in _FUNCTOR.findall("".join(rest)) if not _WRAPPER.fullmatch(word)]
    if head in ("Kernel", "Kernel2", "device_kernel"):
        # CUTLASS names its kernels in the first template argument.
        telling = re.findall(r"[\w:]+", "".join(rest))
    return f"{head}<{telling[0]}>" if telling else head
