"""How many real 2% slowdowns the paired measurement catches, and how many unchanged cases it flags.

python -m benchmarks.confirmation [--trials 2] [--out FILE]
python -m benchmarks.confirmation --device cpu --slowdown 0.3 --sizes 2 --trials 1

Each trial is one `stridewatch ab`, which measures as a confirmation does, over two commits. Each size has one impl
whose kernel does more work at the head, and two that are the same at both. How much more work makes a 2% slowdown
is first found in one process, where the amounts are timed in turn.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.service.harness import Report
from stridewatch.analysis.paired import process_time
from stridewatch.schema.fleet import Comparison
from stridewatch_runners.bench import BenchOptions, run_suite
from tests.runners.repos import Repo

SUITE = Path(__file__).with_name("confirmation_suite.py").read_text()
AMOUNTS = (0, 1, 2, 3)  # of extra work, in units of the slowdown that is wanted


def make_points(device, sizes):
    """Half are bound by memory and half by arithmetic. On an H100 they take from 5 us to 1 ms."""
    elements, steps, width = (
        ((1.1e6, 6.4e7), (400, 1.15e5), 132 * 1024) if device == "cuda" else ((2e5, 4e5), (20, 40), 2**15)
    )
    streams = [{"n": int(n) // 1024 * 1024, "steps": 0} for n in np.geomspace(*elements, sizes // 2)]
    return streams + [{"n": width, "steps": int(count)} for count in np.geomspace(*steps, sizes - sizes // 2)]


def files(points, slowdown, impls):
    return {"suite.py": SUITE, "work.json": json.dumps({"points": points, "spare": 5 * slowdown, "impls": impls})}


def calibrate(repo, points, device, slowdown):
    """For each point, the share of extra work that slows it by `slowdown`."""
    shares = [amount * slowdown for amount in AMOUNTS]
    repo.commit(files(points, slowdown, {str(share): [share] * len(points) for share in shares}))
    run = run_suite(BenchOptions(str(repo.path / "suite.py"), device, samples=100, compile_jobs=0))
    print(f"{run.device.model}, timer {run.timer}, {run.software}")
    times = defaultdict(list)
    for result in run.results:
        assert result.status == "ok", result.message
        times[result.case.params["n"], result.case.params["steps"]].append(process_time(result.samples))
    lines = [np.polyfit(shares, times[point["n"], point["steps"]], 1) for point in points]
    return [float(np.clip(slowdown * start / slope, 0, 5 * slowdown)) for slope, start in lines]


def confirm(repo, base, head, device, work_dir):
    command = [sys.executable, "-m", "stridewatch", "ab", base, head, "suite.py", "--json", f"--device={device}"]
    done = subprocess.run(
        [*command, f"--repo={repo.path}", f"--work-dir={work_dir}"], stdout=subprocess.PIPE, check=False
    )
    return Comparison.model_validate_json(done.stdout)


def print_sizes(slowed):
    by_size = defaultdict(list)
    for paired in slowed:
        by_size[paired.case.id].append(paired)
    print(f"\n{'bound by':<12}{'base, us':>10}{'slowdown':>10}{'caught':>8}{'pairs':>7}")
    for trials in by_size.values():
        base, ratio, pairs = (
            statistics.mean(getattr(t, name) or 0 for t in trials) for name in ("base_us", "ratio", "pairs")
        )
        caught = f"{sum(paired.change == 'slower' for paired in trials)}/{len(trials)}"
        bound = "arithmetic" if trials[0].case.params["steps"] else "memory"
        print(f"{bound:<12}{base:>10.1f}{ratio - 1:>10.2%}{caught:>8}{pairs:>7.1f}")


def main(options):
    points, cases, seconds = make_points(options.device, options.sizes), [], []
    with tempfile.TemporaryDirectory() as folder:
        repo, none = Repo(Path(folder, "library")), [0] * len(points)
        extras = calibrate(repo, points, options.device, options.slowdown)
        base, head = (
            repo.commit(files(points, options.slowdown, {"same_a": none, "slowed": slowed, "same_b": none}))
            for slowed in (none, extras)
        )
        for _ in range(options.trials):
            start = time.monotonic()
            comparison = confirm(repo, base, head, options.device, Path(folder, "work"))
            seconds.append(time.monotonic() - start)
            cases += comparison.cases
            print(f"{seconds[-1]:.0f} s: {dict(Counter(paired.change for paired in comparison.cases))}", flush=True)
            if options.out:
                with options.out.open("a") as out:
                    print(comparison.model_dump_json(), file=out)
    slowed = [paired for paired in cases if paired.case.impl == "slowed"]
    same = Counter(paired.change for paired in cases if paired.case.impl != "slowed")
    print_sizes(slowed)
    report, caught = Report(), sum(paired.change == "slower" for paired in slowed)
    report.at_least(f"share caught, of {len(slowed)} slowdowns", caught / len(slowed), 0.95)
    report.at_most(f"flagged as slower or faster, of {same.total()} unchanged", same["slower"] + same["faster"], 0)
    report.note(
        "unchanged, and left without an answer", same.total() - same["unchanged"] - same["slower"] - same["faster"]
    )
    report.note(f"a comparison of {3 * len(points)} cases, median", statistics.median(seconds), "s")
    report.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    parser.add_argument("--slowdown", type=float, default=0.02)
    parser.add_argument("--sizes", type=int, default=50)
    parser.add_argument("--trials", type=int, default=2)
    parser.add_argument("--out", type=Path, help="append each comparison to this file, as a line of JSON")
    main(parser.parse_args())
