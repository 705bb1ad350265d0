"""Replay a real history through the gate, to count its false alarms where runs are not a GPU's own timings.

    python benchmarks/gate_replay.py SERIES.jsonl.gz     series of equal length, replayed as imported runs
    python benchmarks/gate_replay.py RUN.json...         runs of unchanged code, compared in every pair

In a history, a failure counts as false unless the next five runs keep half of one of its regressions.
"""

import gzip
import json
import sys
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
from gate import as_run, baseline_of

from stridewatch.analysis.findings.judge import baseline_from, judge
from stridewatch.runfiles import read_run


def replay(path):
    with gzip.open(path, "rt") as lines:
        series = [json.loads(line) for line in lines]
    values = np.array([one["values"] for one in series]).T
    cases = [{one["id"]: [value] for one, value in zip(series, row, strict=True)} for row in values.tolist()]
    runs = [as_run({"gpu": "any", "card": None, "cases": each}) for each in cases]
    for row in range(1, len(runs) - 5):
        runs[row].source = "imported"
        verdict = judge(runs[row], baseline_of(runs[max(row - 60, 0) : row]))
        kept = np.median(values[row + 1 : row + 6], axis=0) / np.median(values[max(row - 5, 0) : row], axis=0)
        lasted = any(kept[finding.position] ** 2 > finding.ratio for finding in verdict.findings if finding.fails)
        yield verdict.status if verdict.status != "fail" else "fail, and it lasted" if lasted else "fail, false"


def pairs(paths):
    return (
        judge(run, baseline_from(base, run)).status for base, run in permutations(map(read_run, map(Path, paths)), 2)
    )


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    print(json.dumps(Counter(replay(sys.argv[1]) if len(sys.argv) == 2 else pairs(sys.argv[1:]))))
