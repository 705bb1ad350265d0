"""Worker processes compile side by side, and then take turns to time their cases with the GPU to themselves."""

import itertools
import multiprocessing
import statistics
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import torch

import stridewatch_kernels
from benchmarks.kernels.cases import arguments, bytes_moved
from stridewatch_runners.measure.timing.stopwatch import Stopwatch
from stridewatch_runners.measure.timing.timer import Contender

SAMPLES = 15
EAGER = {
    "permute": lambda x, dims: x.permute(dims).clone(memory_format=torch.contiguous_format),
    "mul": lambda x, y: torch.mul(x, y),
    "index_select": lambda x, dim, index: torch.index_select(x, dim, index),
    "index_add": lambda x, dim, index, source: torch.index_add(x, dim, index, source),
}
_shared = {}


class HeldInductor:
    """torch.compile's own backend, except that its kernels do not run until `released`.

    They autotune on their first run, which would go wrong while other workers use the GPU.
    """

    released = False

    def __call__(self, graph, inputs):
        compiled = torch._dynamo.lookup_backend("inductor")(graph, inputs)
        return lambda *args: (compiled if self.released else graph)(*args)


def measure_all(cases, jobs):
    context = multiprocessing.get_context("spawn")
    jobs = min(jobs, len(cases))
    ordered = sorted(cases, key=lambda case: case.compiled)
    shared = {"compiled": context.Barrier(jobs), "gpu": context.Lock()}
    with ProcessPoolExecutor(jobs, context, _share, (shared,)) as pool:
        rows = {
            row["name"]: row for part in pool.map(_work, [ordered[job::jobs] for job in range(jobs)]) for row in part
        }
    return [rows[case.name] for case in cases]


def _share(shared):
    _shared.update(shared)


def _work(cases):
    device, backend = torch.device("cuda", 0), HeldInductor()
    try:
        torch._dynamo.config.recompile_limit = 256
        compiled = {op: torch.compile(function, backend=backend, dynamic=False) for op, function in EAGER.items()}
        stopwatch = Stopwatch(device, SAMPLES)
        stridewatch_kernels.permute(torch.ones(2, 3, device=device), (1, 0))  # Triton's own start-up
        first_calls = [_compile(case, compiled[case.op], device) for case in cases]
        torch.cuda.empty_cache()
    except BaseException:
        _shared["compiled"].abort()
        raise
    _shared["compiled"].wait()
    backend.released = True
    with _shared["gpu"]:
        rows = [_measure(case, compiled[case.op], stopwatch, device) for case in cases]
        torch.cuda.empty_cache()
    _shared["compiled"].wait()  # a process that exits keeps the GPU busy for a moment
    return [{**row, "first_call_s": round(first, 2)} for row, first in zip(rows, first_calls, strict=True)]


def _compile(case, compiled, device):
    args, ours = arguments(case, device), getattr(stridewatch_kernels, case.op)
    torch.cuda.synchronize()
    start = time.perf_counter()
    ours(*args)
    elapsed = time.perf_counter() - start
    if case.compiled:
        compiled(*args)
    return elapsed


def _measure(case, compiled, stopwatch, device):
    impls = {"ours": getattr(stridewatch_kernels, case.op), "eager": EAGER[case.op]}
    impls |= {"compile": compiled} if case.compiled else {}
    args = arguments(case, device)
    results = {name: impl(*args) for name, impl in impls.items()}
    moved = bytes_moved(case, args, results["ours"])
    source = torch.empty(moved // 2, dtype=torch.uint8, device=device).random_()
    copy = partial(torch.empty_like(source).copy_, source)
    contenders = {name: _rotating(impl, case, moved, device) for name, impl in impls.items()}
    contenders["copy"] = Contender(lambda: copy, estimate_us=100)
    timings = dict(zip(contenders, stopwatch.time(list(contenders.values())), strict=True))
    medians = {f"{name}_us": round(statistics.median(timing.samples), 2) for name, timing in timings.items()}
    print(case.name, medians, file=sys.stderr)
    return {
        "group": case.group,
        "name": case.name,
        "baseline": case.baseline,
        "right": _right(case, args, results["ours"]),
        "bytes": moved,
        "timers": sorted({timing.timer for timing in timings.values()}),
        **medians,
        "host_us": _host_us(partial(impls["ours"], *args)),
        "launches": len(timings["ours"].launches) or 1,
    }


def _host_us(call):
    """The host's median time for a warm call, in the best of three rows too short to fill the launch queue."""
    rows = []
    for _ in range(3):
        rows.append(statistics.median(timeit.repeat(call, number=1, repeat=21)))
        torch.cuda.synchronize()
    return round(min(rows) * 1e6, 1)


def _rotating(impl, case, moved, device):
    """Lines loaded with `evict_last`, as torch.compile's are, outlive a flush of L2. Other inputs push them out."""
    count = min(max(2**27 // moved, 2), 8)
    calls = itertools.cycle([partial(impl, *arguments(case, device)) for _ in range(count)])
    return Contender(partial(next, calls), estimate_us=200)


def _right(case, args, result):
    if case.op != "index_add":
        return torch.equal(result, EAGER[case.op](*args))
    x, dim, index, source = args
    expected = torch.index_add(x.double(), dim, index, source.double())
    slack = 1e-3 + 1e-7 * len(index) if case.index == "equal" else 1e-5  # a long float32 sum rounds many times
    return torch.allclose(result.double(), expected, rtol=torch.finfo(x.dtype).eps, atol=slack)
