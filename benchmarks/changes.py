"""Score `stridewatch detect` beside Apache Otava, and show that its time is linear in a series' length.

    python benchmarks/changes.py SCORE_CHANGES.py SERIES.jsonl.gz [--otava PYTHON]

SCORE_CHANGES.py is the scorer. SERIES has a line of {"id", "values", "changes"} for each labelled series. PYTHON is an
interpreter that has apache-otava. The detector's constants were chosen on the even lines, so both halves are scored.
"""

import argparse
import gzip
import json
import runpy
import statistics
import subprocess
import sys
import time

import numpy as np

from stridewatch.analysis.changes import detect

MIN_CHANGE = 0.005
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scorer")
    parser.add_argument("series")
    parser.add_argument("--otava", metavar="PYTHON")
    args = parser.parse_args()
    ours = score(args, sys.executable, "-m", "stridewatch", "detect", "--min-change", str(MIN_CHANGE), "-")
    print(json.dumps({"detector": "stridewatch"} | ours))
    if args.otava:
        peer = score(args, args.otava, "-c", OTAVA)
        ratio = peer["cpu_ms_per_1000_points"] / ours["cpu_ms_per_1000_points"]
        print(json.dumps({"detector": "otava"} | peer | {"cpu_over_ours": round(ratio, 1)}))

    with gzip.open(args.series, "rt") as lines:
        series = [json.loads(line) for line in lines]
    f1 = runpy.run_path(args.scorer)["f1"]
    scores = [f1(one["changes"], [change.index for change in detect(one["values"], MIN_CHANGE)]) for one in series]
    print(json.dumps({f"f1_{half}": round(statistics.mean(scores[n::2]), 3) for n, half in enumerate(["even", "odd"])}))

    joined = np.resize(np.concatenate([one["values"] for one in series]), 1_000_000)
    for length in (10_000, 100_000, 1_000_000):
        start = time.process_time()
        for part in joined.reshape(-1, length):
            detect(part, MIN_CHANGE)
        print(json.dumps({"length": length, "cpu_ms_per_1000_points": round(time.process_time() - start, 2)}))


if __name__ == "__main__":
    main()
