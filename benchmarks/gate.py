"""Score the pull-request gate with no service, beside the usual rules.

    python benchmarks/gate.py SCORE_GATE.py RUNS.jsonl.gz [--seeds 10] [--peers] [--alone] [--variations]

SCORE_GATE.py is the scorer, which has `score`, `load` and `PEERS`. RUNS holds timings of unchanged code, a line a
process: {"card", "gpu", "cases": {name: [microseconds]}}. `--variations` also scores simulated fleets.

The scorer slows six cases at once. `--alone` slows one, and scores it as first measured and with its suspects measured
again, where another run of the same card stands in for each fresh process.
"""

import argparse
import json
import random
import runpy
import statistics
import uuid
from collections import defaultdict
from functools import partial
from itertools import product

import numpy as np
from gate_fleets import FLEETS, simulate

from stridewatch.analysis.findings.judge import judge
from stridewatch.analysis.measurements.history import Baseline, EarlierRun, History
from stridewatch.analysis.measurements.points import summarize
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import BaselineRef
from stridewatch_runners.retiming import settle

FACTORS = (1.02, 1.05, 1.10, 1.25)


def as_run(recorded):
    results = [
        {"case": {"op": name, "impl": "torch"}, "unit": "us", "samples": samples}
        for name, samples in recorded["cases"].items()
    ]
    device = {"kind": recorded.get("kind", "cuda"), "model": recorded["gpu"], "uuid": recorded["card"]}
    return Run(id=uuid.uuid4(), device=device, timer="events-cold", results=results)


def baseline_of(runs):
    points = np.stack([summarize(run.results) for run in runs])
    history = History([EarlierRun(None, run.device.uuid) for run in runs], points, np.zeros(points.shape[1], np.intp))
    return Baseline(BaselineRef(run_id=runs[-1].id, sha=None, relation="parent", runs=len(runs)), history)


def gate_keeping(rows):
    """The scorer's `Gate`, remembering the last `rows` runs."""

    def gate(history):
        baseline = baseline_of([as_run(recorded) for recorded in history[-rows:]])

        def judge_recorded(recorded):
            verdict = judge(as_run(recorded), baseline)
            return verdict.status, {finding.case.op for finding in verdict.findings if finding.kind == "regression"}

        return judge_recorded

    return gate


def score_alone(scorer, runs, rows, seed):
    rng = random.Random(seed)
    runs = rng.sample(runs, len(runs))
    history, candidates = runs[: scorer["HISTORY"]], runs[scorer["HISTORY"] :]
    baseline = baseline_of([as_run(recorded) for recorded in history[-rows:]])

    def failing(recorded, factors):
        """The cases that fail at first, and after measuring again."""
        others = [other for other in runs if other["card"] == recorded["card"] and other is not recorded]
        run, verdicts = as_run(scorer["slowed"](recorded, factors)), []

        def judge_and_keep(run):
            verdicts.append(judge(run, baseline))
            return verdicts[-1]

        settle(run, judge_and_keep, lambda _: as_run(scorer["slowed"](rng.choice(others), factors)))
        return [{f.case.op for f in verdict.findings if f.fails} for verdict in (verdicts[0], verdicts[-1])]

    hits = defaultdict(list)
    for recorded in candidates:
        hits["false_alarms"].append([bool(cases) for cases in failing(recorded, {})])
        for factor in FACTORS:
            case = rng.choice(sorted(recorded["cases"]))
            caught = [case in cases for cases in failing(recorded, {case: factor})]
            hits[f"caught_{round(100 * (factor - 1))}pct"].append(caught)
    shares = {name: np.mean(pairs, axis=0).tolist() for name, pairs in hits.items()}
    return {name + how: pair[n] for n, how in enumerate(["", "_retimed"]) for name, pair in shares.items()}


def report(name, scores):
    means = {key: round(statistics.mean(score[key] for score in scores), 3) for key in scores[0]}
    print(json.dumps({"gate": name} | means), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scorer")
    parser.add_argument("runs")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--history", type=int, nargs="+", default=[60], help="runs of history that the gate is given")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--variations", nargs="*", choices=FLEETS, help="these simulated fleets, or all")
    parser.add_argument("--alone", action="store_true")
    args = parser.parse_args()
    scorer, seeds = runpy.run_path(args.scorer), range(args.seeds)
    score, runs = scorer["score"], scorer["load"](args.runs)
    sources = {"recorded": lambda seed: runs}
    if args.variations is not None:
        sources |= {name: partial(simulate, FLEETS[name]) for name in args.variations or FLEETS}
    for (name, source), rows in product(sources.items(), args.history):
        label = f"{name}, history of {rows}"
        report(label, [score(gate_keeping(rows), source(seed), seed) for seed in seeds])
        if args.alone:
            report(f"{label}, one case", [score_alone(scorer, source(seed), rows, seed) for seed in seeds])
    for name, gate in scorer["PEERS"].items() if args.peers else ():
        report(name, [score(gate, runs, seed) for seed in seeds])


if __name__ == "__main__":
    main()
