"""Worker processes compile side by side, and then take turns to time their cases with the GPU to themselves."""

import itertools
import json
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
from benchmarks.kernels.operators import EAGER, is_right, ours
from stridewatch_runners.measure.timing.stopwatch import Stopwatch
from stridewatch_runners.measure.timing.timer import Contender

SAMPLES = 15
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
    args, function = arguments(case, device), ours(case.op)
    torch.cuda.synchronize()
    start = time.perf_counter()
    function(*args)
    elapsed = time.perf_counter() - start
    if case.compiled:
        compiled(*args)
    return elapsed


def _measure(case, compiled, stopwatch, device):
    impls = {"ours": ours(case.op), "eager": EAGER[case.op]}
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
    row = {
        "group": case.group,
        "name": case.name,
        "baseline": case.baseline,
        "right": is_right(case, args, results["ours"]),
        "bytes": moved,
        "timers": sorted({timing.timer for timing in timings.values()}),
        **medians,
        "host_us": _host_us(partial(impls["ours"], *args)),
        "launches": len(timings["ours"].launches) or 1,
    }
    print(json.dumps(row), file=sys.stderr, flush=True)  # so that a run that is cut short loses nothing
    return row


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
