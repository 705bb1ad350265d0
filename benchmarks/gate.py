"""Score the pull-request gate with no service, beside the usual rules.

    python benchmarks/gate.py SCORE_GATE.py RUNS.jsonl.gz [--seeds 10] [--peers] [--variations]

SCORE_GATE.py is the scorer, which has `score`, `load` and `PEERS`. RUNS holds timings of unchanged code, a line a
process: {"card", "gpu", "cases": {name: [microseconds]}}. `--variations` also scores simulated fleets.
"""

import argparse
import json
import runpy
import statistics
import uuid

import numpy as np
from gate_fleets import FLEETS, simulate

from stridewatch.analysis.findings.judge import judge
from stridewatch.analysis.measurements.history import Baseline, EarlierRun, History
from stridewatch.analysis.measurements.points import summarize
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import BaselineRef


def as_run(recorded):
    results = [
        {"case": {"op": name, "impl": "torch"}, "unit": "us", "samples": samples}
        for name, samples in recorded["cases"].items()
    ]
    device = {"kind": recorded.get("kind", "cuda"), "model": recorded["gpu"], "uuid": recorded["card"]}
    return Run(id=uuid.uuid4(), device=device, timer="events-cold", results=results)


def past_from(runs):
    points = np.stack([summarize(run.results) for run in runs])
    history = History([EarlierRun(None, run.device.uuid) for run in runs], points, np.zeros(points.shape[1], np.intp))
    return Baseline(BaselineRef(run_id=runs[-1].id, sha=None, relation="parent", runs=len(runs)), history)


def gate_keeping(rows):
    """The scorer's `Gate`, remembering the last `rows` runs."""

    def gate(history):
        past = past_from([as_run(recorded) for recorded in history[-rows:]])

        def judge_recorded(recorded):
            verdict = judge(as_run(recorded), past)
            return verdict.status, {finding.case.op for finding in verdict.findings if finding.kind == "regression"}

        return judge_recorded

    return gate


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
    parser.add_argument("--variations", action="store_true")
    args = parser.parse_args()
    scorer, seeds = runpy.run_path(args.scorer), range(args.seeds)
    score, runs = scorer["score"], scorer["load"](args.runs)
    gates = {f"stridewatch, history of {rows}": gate_keeping(rows) for rows in args.history}
    for name, gate in (gates | (scorer["PEERS"] if args.peers else {})).items():
        report(name, [score(gate, runs, seed) for seed in seeds])
    for name, fleet in FLEETS.items() if args.variations else ():
        for rows in args.history:
            report(f"{name}, history of {rows}", [score(gate_keeping(rows), simulate(fleet, s), s) for s in seeds])


if __name__ == "__main__":
    main()
