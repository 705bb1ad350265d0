"""Small valid runs for tests."""

import hashlib
import random
import uuid
from datetime import UTC, datetime, timedelta

H100 = "NVIDIA H100 80GB HBM3"


def sha(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


def result(time=100.0, op="index_add", impl="triton", noise=0.001, rng=None, **params):
    """A timed result as JSON, with twenty samples around `time`."""
    rng = rng or random.Random(0)
    level = time * (1 + rng.gauss(0, noise))
    samples = [round(level * (1 + rng.gauss(0, noise)), 3) for _ in range(20)]
    return {"case": {"op": op, "impl": impl, "params": params}, "unit": "us", "samples": samples}


def run(results=None, commit="a", parents=(), branch="main", hour=0, card="GPU-1", **fields):
    """A run as JSON. Commits are given by any name."""
    time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour)
    return {
        "id": str(uuid.uuid4()),
        "commit": {
            "sha": sha(commit),
            "parents": [sha(parent) for parent in parents],
            "branch": branch,
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ"),
        },
        "device": {"kind": "cuda", "model": H100, "uuid": card},
        "timer": "events-cold",
        "results": [result()] if results is None else results,
    } | fields
