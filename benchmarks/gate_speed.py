"""Time a verdict and a scan for changes, each as a ratio to parsing the same run's JSON.

python benchmarks/gate_speed.py
"""

import json
import time
import uuid

import numpy as np

from stridewatch.analysis.changes import detect_many
from stridewatch.analysis.findings.judge import judge
from stridewatch.analysis.measurements.history import Baseline, EarlierRun, History
from stridewatch.analysis.measurements.points import summarize
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import BaselineRef

LAYOUTS = ["contiguous", "input=transposed", "input=padded", "source=transposed", "all=offset"]


def run_json(cases, rng):
    results = [
        {
            "case": {
                "op": "index_add",
                "impl": ("torch", "triton")[n % 2],
                "params": {"shape": [n // 10 + 1, 4096], "dtype": "float16", "dim": 0, "layout": LAYOUTS[n // 2 % 5]},
            },
            "unit": "us",
            "samples": ((20 + n // 10) * rng.lognormal(0, 0.005, 30)).round(3).tolist(),
        }
        for n in range(cases)
    ]
    device = {"kind": "cuda", "model": "simulated", "uuid": "0"}
    return json.dumps({"id": str(uuid.uuid4()), "device": device, "timer": "cupti", "results": results})


def history_of(run, rows, rng):
    """Three cards, and a step in one series of fifty."""
    points = np.tile(summarize(run.results), (rows, 1))
    factors = rng.lognormal(0, 0.002, points.shape) * rng.lognormal(0, 0.002, (3, points.shape[1]))[np.arange(rows) % 3]
    factors[: rows // 2, ::50] *= 0.9
    points["value"] *= factors
    points["level"] *= factors
    return History([EarlierRun(None, str(row % 3)) for row in range(rows)], points, np.zeros(points.shape[1], np.intp))


def best_ms(function, *arguments):
    times = []
    for _ in range(7):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main():
    rng = np.random.default_rng(0)
    for cases in (500, 5000):
        text = run_json(cases, rng)
        run, parse = Run.model_validate_json(text), best_ms(Run.model_validate_json, text)
        baseline = Baseline(BaselineRef(run_id=run.id, sha=None, relation="parent"), history_of(run, 60, rng))
        for job, ms in (
            ("judge, 60 runs of history", best_ms(judge, run, baseline)),
            ("detect_many, 200 runs", best_ms(detect_many, history_of(run, 200, rng))),
        ):
            print(
                json.dumps({"job": job, "cases": cases, "cpu_ms": round(ms, 1), "over_parsing": round(ms / parse, 1)})
            )


if __name__ == "__main__":
    main()
