"""Score `stridewatch detect` beside Apache Otava, choose its constants by cross-validation, and time it.

    python benchmarks/changes.py SCORE_CHANGES.py SERIES.jsonl.gz [--otava PYTHON] [--cross-validate]

SCORE_CHANGES.py is the scorer. SERIES has a line of {"id", "values", "changes"} for each labelled series. PYTHON is an
interpreter that has apache-otava. In cross-validation each series is scored with the constants that suit the others.
"""

import argparse
import gzip
import json
import runpy
import subprocess
import sys
import time
from dataclasses import asdict

import numpy as np

from stridewatch.analysis.changes.single import Tuning, detect

MIN_CHANGE = 0.005
TUNINGS = [Tuning(resolution, price) for resolution in (0.25, 0.5, 0.75, 1) for price in (1.8, 2.2, 2.6, 3, 3.5, 4)]
OTAVA = """
import json, sys
from otava.analysis import compute_change_points
for series in map(json.loads, sys.stdin):
    points, _ = compute_change_points(series["values"])
    print(json.dumps({"id": series["id"], "changes": [{"index": int(point.index)} for point in points]}))
"""


def score(args, *command):
    scorer = [sys.executable, args.scorer, args.series, "--", *command]
    return json.loads(subprocess.run(scorer, stdout=subprocess.PIPE, check=True).stdout)


def cross_validate(series, f1):
    def score_one(one, tuning):
        return f1(one["changes"], [change.index for change in detect(one["values"], MIN_CHANGE, tuning)])

    scores = np.array([[score_one(one, tuning) for one in series] for tuning in TUNINGS])
    chosen = (scores.sum(axis=1, keepdims=True) - scores).argmax(axis=0)
    held_out = scores[chosen, np.arange(len(series))]
    return {
        "cross_validated_f1": round(held_out.mean(), 3),
        "standard_error": round(held_out.std(ddof=1) / len(series) ** 0.5, 3),
        "best": asdict(TUNINGS[scores.mean(axis=1).argmax()]),
        "f1_of_each": scores.mean(axis=1).round(3).tolist(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scorer")
    parser.add_argument("series")
    parser.add_argument("--otava", metavar="PYTHON")
    parser.add_argument("--cross-validate", action="store_true")
    args = parser.parse_args()
    ours = score(args, sys.executable, "-m", "stridewatch", "detect", "--min-change", str(MIN_CHANGE), "-")
    print(json.dumps({"detector": "stridewatch"} | ours))
    if args.otava:
        peer = score(args, args.otava, "-c", OTAVA)
        ratio = peer["cpu_ms_per_1000_points"] / ours["cpu_ms_per_1000_points"]
        print(json.dumps({"detector": "otava"} | peer | {"cpu_over_ours": round(ratio, 1)}))

    with gzip.open(args.series, "rt") as lines:
        series = [json.loads(line) for line in lines]
    if args.cross_validate:
        print(json.dumps(cross_validate(series, runpy.run_path(args.scorer)["f1"])))

    joined = np.resize(np.concatenate([one["values"] for one in series]), 1_000_000)
    for length in (10_000, 1_000_000):
        start = time.process_time()
        for part in joined.reshape(-1, length):
            detect(part, MIN_CHANGE)
        print(json.dumps({"length": length, "cpu_ms_per_1000_points": round(time.process_time() - start, 2)}))


if __name__ == "__main__":
    main()
