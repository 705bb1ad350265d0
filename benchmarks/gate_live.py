"""The gate on this machine's card: unchanged runs must pass, and a run with one case 3% slower must fail.

    python benchmarks/gate_live.py RUNS.jsonl.gz [--runs 30]

Each run is a fresh process, and is judged twice, with its suspects measured again: against the first run alone, as
`bench --base` does, and against all the runs before it, as the service does. RUNS gets a line a run, as first measured.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from gate import baseline_of

from stridewatch.analysis.findings.judge import judge
from stridewatch.runfiles import read_run
from stridewatch_runners.bench import BenchOptions, Observer, run_suite
from stridewatch_runners.retiming import settle

SUITE = str(Path(__file__).with_name("gate_live_suite.py"))


def bench(out, *flags, **variables):
    command = [sys.executable, "-m", "stridewatch", "bench", SUITE, "--compile-jobs", "0", "--out", out, *flags]
    subprocess.run(command, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)
    return read_run(out)


def measure(cases, observer=None):
    return run_suite(BenchOptions(SUITE, filters=[f"id={case.id}" for case in cases], compile_jobs=0), observer)


def fresh_runs(count):
    """Importing torch takes longer than the suite, so the processes all start first, and then measure one at a time."""
    started, card = threading.Barrier(count), threading.Lock()

    class InTurn(Observer, ExitStack):
        def stage(self, name, total):
            started.wait()
            self.enter_context(card)

    def one():
        with InTurn() as turn:
            try:
                return measure([], turn)
            except Exception:
                started.abort()
                raise

    with ThreadPoolExecutor(count) as threads:
        yield from (done.result() for done in as_completed([threads.submit(one) for _ in range(count)]))


def outcome(run, history, again=True):
    run, baseline = run.model_copy(deep=True), baseline_of(history)
    if again:
        settle(run, lambda run: judge(run, baseline), measure)
    verdict = judge(run, baseline)
    return {
        "status": verdict.status,
        "retimes": sum(len(result.retimes) for result in run.results),
        "messages": [finding.message for finding in (*verdict.findings, *verdict.doubts)],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out")
    parser.add_argument("--runs", type=int, default=30)
    args, start = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder, gzip.open(args.out, "wt") as lines:

        def keep(run):
            print(run.model_dump_json(exclude_unset=True), file=lines, flush=True)
            print(f"{time.monotonic() - start:.0f} s", end=" ", file=sys.stderr, flush=True)
            return run

        history = [keep(bench(Path(folder, "base.json")))]
        slowed = keep(bench(Path(folder, "slowed.json"), "--base", Path(folder, "base.json"), EXTRA_ROWS="0.03"))
        print(json.dumps({"device": slowed.device.model, "timer": slowed.timer, "cases": len(slowed.results)}))
        print(json.dumps({"slowed, against one run": outcome(slowed, history, again=False)}), flush=True)
        statuses = Counter()
        for run in [keep(run) for run in fresh_runs(args.runs)]:
            for against, earlier in (("one run", history[:1]), ("history", history)):
                seen = outcome(run, earlier)
                statuses[f"{seen['status']} against {against}"] += 1
                if seen["retimes"] or seen["messages"]:
                    print(json.dumps({"run": len(history), "against": against} | seen), flush=True)
            history.append(run)
        print(json.dumps({"slowed, against history": outcome(slowed, history, again=False)}))
        print(json.dumps({"unchanged": statuses, "seconds": round(time.monotonic() - start)}))


if __name__ == "__main__":
    main()
