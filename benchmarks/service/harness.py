"""What the service's benchmarks share: databases, timing and the report."""

import contextlib
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from sqlalchemy import create_engine, text

from stridewatch_service.cluster.cluster import private_cluster
from tests.service_fixtures import eventually


class Report:
    """Prints each measure beside its target."""

    def __init__(self):
        self.missed = 0

    def at_most(self, what, measured, limit, unit=""):
        self._line(what, measured, unit, f"at most {limit:,g}", measured <= limit)

    def at_least(self, what, measured, limit, unit=""):
        self._line(
            what, measured, unit, f"at least {limit:,.3g}" if limit < 1 else f"at least {limit:,}", measured >= limit
        )

    def note(self, what, measured, unit=""):
        self._line(what, measured, unit, "", None)

    def close(self):
        print(f"\n{self.missed} missed; {os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}")
        raise SystemExit(bool(self.missed))

    def _line(self, what, measured, unit, target, met):
        self.missed += met is not None and not met
        figure = f"{measured:,.2f}" if isinstance(measured, float) and measured < 10 else f"{measured:,.0f}"
        print(
            f"{what:<62}{figure:>9} {unit:<6}{target:<17}{'' if met is None else 'ok' if met else 'MISSED'}", flush=True
        )


@contextlib.contextmanager
def workspace(data_dir=None):
    """A scratch folder, and a private cluster in it unless a lasting one is named."""
    with tempfile.TemporaryDirectory(prefix="stridewatch-benchmark-", dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        with private_cluster(data_dir or folder / "data") as cluster:
            yield folder, cluster


def sql(url, statement):
    """The first value of a statement that is run outside any transaction."""
    engine = create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        rows = connection.execute(text(statement))
        value = rows.scalar() if rows.returns_rows else None
    engine.dispose()
    return value


def new_database(cluster, name, template="template1"):
    sql(cluster.url, f"CREATE DATABASE {name} TEMPLATE {template}")
    return cluster.url.set(database=name)


def serving(url):
    return {"STRIDEWATCH_DATABASE_URL": url.render_as_string()}


def drain(url, kinds=("judge", "examine")):
    """Wait until the background work is done."""
    engine = create_engine(url, isolation_level="AUTOCOMMIT")
    waiting = text("SELECT count(*) FROM jobs WHERE state = 'queued' AND kind = ANY(:kinds)")
    with engine.connect() as connection:
        eventually(lambda: not connection.scalar(waiting, {"kinds": list(kinds)}), 3600)
    engine.dispose()


def milliseconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return (time.perf_counter() - start) * 1e3


def p95(times):
    return float(np.percentile(times, 95))


def post(http, body):
    """A large run is told to come back while another has been in memory for long."""
    while (response := http.post("/runs", content=body, timeout=600)).status_code == 503:
        time.sleep(float(response.headers["Retry-After"]))
    return response.raise_for_status()


def post_and_wait(http, body):
    verdict = http.get(f"/runs/{post(http, body).json()['id']}/verdict", params={"wait": 60})
    assert verdict.status_code == 200
