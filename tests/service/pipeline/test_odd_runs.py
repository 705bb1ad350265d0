"""Runs that are valid but strange are judged, examined and shown without an error."""

import random

from sqlalchemy import create_engine, text

from tests.builders import run, sha
from tests.service_fixtures import eventually

VALUES = (0, 5e-324, 1e-30, 1, 1, 3, 1e30)
UNITS = (("us", None), ("s", None), ("GB/s", None), ("points", "lower"), ("", "higher"), ("us", "neither"))
PARAMS = ({}, {"layout": {"a": [1]}}, {"layout": ""}, {"shape": [], "dim": None}, {"": 1e300, "shape": "<b>"})


def odd_result(rng, number, commit):
    own = random.Random(rng.random() if rng.random() < 0.1 else f"{number} {commit // 5}")
    unit, better = UNITS[number // 10 % len(UNITS)]
    level = own.choice(VALUES) * (-1 if unit in ("points", "") and own.random() < 0.4 else 1)
    return {
        "case": {"op": f"op {number // 10}", "impl": ("torch", "ours")[number % 2], "params": PARAMS[number // 2 % 5]},
        "status": own.choice(["ok"] * 12 + ["checked", "incorrect", "crashed", "skipped"]),
        "unit": unit,
        "better": better,
        "samples": [level * rng.choice((1, 1, 0.999)) for _ in range(own.choice((1, 2, 9)))],
        "bytes": own.choice((None, 0, 2**63 - 1)),
        "copy_us": own.choice((None, 0, 1e30)),
        "process": own.choice((0, 65535)),
        "timer": own.choice((None,) * 9 + ("events",)),
    }


def test_a_history_of_odd_runs(project, client):
    rng, runs = random.Random(0), []
    for n in range(16):
        results = [odd_result(rng, number, n) for number in range(60) if rng.random() < 0.95]
        parents = rng.choice([[n - 1]] * 4 + [[], [n], [n - 1, n + 1]])
        runs.append(
            run(
                results,
                n,
                parents,
                hour=rng.choice((n, n, n, 0)),
                card=rng.choice(("a", "b", None)),
                copy_gbps=rng.choice((0, 5e-324, 1e30)),
            )
        )
        assert "could not judge" not in str(project.post(runs[-1]).notes)
    engine = create_engine(project.service.env["STRIDEWATCH_DATABASE_URL"], isolation_level="AUTOCOMMIT")
    waiting = text(
        "SELECT count(*) FROM jobs JOIN projects p ON p.id = project_id WHERE p.name = :name AND state = 'queued'"
    )
    with engine.connect() as connection:
        eventually(lambda: not connection.scalar(waiting, {"name": project.name}))
    engine.dispose()

    paths = [f"/slower?since={sha(1)}", f"/compare?base={sha(2)}&head={sha(12)}", f"/runs/{runs[10]['id']}", "/alerts"]
    paths += [f"/series/{series.id}" for series in rng.sample(list(client.series()), 10)]
    paths += [f"/alerts/{alert.id}" for alert in rng.sample(list(client.alerts()), 5)]
    assert all(client.verdict(posted["id"]) for posted in runs)
    assert all(moved.ratio > 1 for moved in client.slower(sha(1)))
    for path in paths:
        assert project.http.get(path).status_code == 200, path
        assert project.http.get(f"{project.service.url}/projects/{project.name}{path}").status_code == 200, path
