"""What measuring a case costs, beside `triton.testing.do_bench`, and how well its median repeats between processes.

    python benchmarks/measuring.py [--processes 8] [--device cuda] [--json FILE]

This file is also the suite that it measures.
"""

import argparse
import json
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import torch

from stridewatch import Operator
from stridewatch.cases import describe_case
from stridewatch_runners.bench import BenchOptions, open_worker, plan_suite
from stridewatch_runners.process.supervisor import Supervisor

COST_LIMIT_MS = 40
SPREAD_LIMIT = 0.005
SHORTEST_US, LONGEST_US = 4, 1000


def permute(x):
    import stridewatch_kernels

    return stridewatch_kernels.permute(x, (1, 0))


def transposed(x):
    return x.t().clone(memory_format=torch.contiguous_format)


transpose = Operator(
    "transpose",
    inputs=lambda n: torch.randn(n, n),
    params={"n": [512, 1024, 2048, 4096, 8192]},
    reference=transposed,
    impls={"triton": permute},
    layouts=["padded"],
    devices=["cuda"],
)
softmax = Operator(
    "softmax",
    inputs=lambda n: torch.randn(n, n, dtype=torch.float16),
    params={"n": [1024, 4096]},
    reference=lambda x: x.softmax(1),
    impls={"by_logarithm": lambda x: x.float().log_softmax(1).exp().to(x.dtype)},
    layouts=["transposed"],
)


def measure(worker, groups):
    """Each case's median in microseconds, and its share of its point's wall time in milliseconds."""
    supervisor = Supervisor(worker, 180, lambda result: None)
    points = defaultdict(list)
    for group in groups:
        points[group.call.operator, group.call.point].append(group)
    costs = {}
    for members in points.values():
        start = time.perf_counter()
        supervisor.run(members)
        cases = [case for group in members for case in group.cases]
        costs |= dict.fromkeys(map(describe_case, cases), (time.perf_counter() - start) * 1e3 / len(cases))
    failed = [result for result in supervisor.results.values() if result.status != "ok"]
    if failed:
        raise SystemExit(f"{describe_case(failed[0].case)} is {failed[0].status}: {failed[0].message}")
    medians = {describe_case(result.case): statistics.median(result.samples) for result in supervisor.results.values()}
    return medians, costs


def do_bench_ms():
    from triton.testing import do_bench

    x, times = torch.randn(2048, 2048, device="cuda"), []
    for _ in range(4):
        start = time.perf_counter()
        do_bench(lambda: transposed(x))
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--processes", type=int, default=8)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    options = BenchOptions(__file__, arguments.device)
    medians = defaultdict(list)
    with ExitStack() as stack:
        # They all import at once, and then use the card one after another.
        workers = [stack.enter_context(open_worker(options)) for _ in range(arguments.processes)]
        groups = plan_suite(workers[0], options)
        for worker in workers:
            for case, median in measure(worker, groups)[0].items():
                medians[case].append(median)
            if worker is workers[-1]:
                costs = measure(worker, groups)[1]
            worker.stop()
    rows = [
        {"case": case, "us": statistics.mean(values), "sd_us": statistics.stdev(values), "cost_ms": costs[case]}
        for case, values in medians.items()
    ]
    peer = do_bench_ms() if arguments.device == "cuda" else None
    if arguments.json:
        arguments.json.write_text(json.dumps({"cases": rows, "medians": medians, "do_bench_ms": peer}))
    report(rows, peer, arguments.processes)


def report(rows, peer, processes):
    print(f"{'case':58} {'median us':>10} {'sd us':>8} {'sd':>7} {'cost ms':>8}")
    for row in rows:
        spread = row["sd_us"] / row["us"]
        print(f"{row['case']:58} {row['us']:10.2f} {row['sd_us']:8.3f} {spread:7.2%} {row['cost_ms']:8.1f}")
    if costs := [row["cost_ms"] for row in rows if row["us"] < LONGEST_US]:
        print(
            f"Checking and timing a case under {LONGEST_US} us: median {statistics.median(costs):.1f} ms, "
            f"worst {max(costs):.1f} ms, limit {COST_LIMIT_MS} ms."
        )
    if peer:
        print(f"do_bench, timing alone: {peer:.0f} ms.")
    spreads = [row["sd_us"] / row["us"] for row in rows if row["us"] > SHORTEST_US]
    print(
        f"Between {processes} processes, cases over {SHORTEST_US} us: median {statistics.median(spreads):.2%}, worst "
        f"{max(spreads):.2%}; {sum(s <= SPREAD_LIMIT for s in spreads)} of {len(spreads)} within {SPREAD_LIMIT:.1%}."
    )


if __name__ == "__main__":
    main()
