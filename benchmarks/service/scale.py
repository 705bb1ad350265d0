"""Every query and page at 10 million results beside 1 million, and twenty readers during ingest.

    python -m benchmarks.service.scale [--data-dir DIR] [--only TEXT]

The two databases take 2 GB and a few minutes to build. With --data-dir they are kept, and used again.
"""

import argparse
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.service.harness import Report, drain, milliseconds, new_database, p95, post, serving, sql, workspace
from benchmarks.service.ingest import STORED
from benchmarks.service.seeding import grow, post_episode
from benchmarks.service.workload import Library
from tests.builders import sha
from tests.service.processes import peak_memory
from tests.service_fixtures import ADMIN_TOKEN, Service

LIBRARY = Library(5000)
RUNS = {"small": 200, "large": 2000}
READERS = 20
API, PAGES = "/api/v1/projects/library", "/projects/library"
QUERIES = [
    "/runs",
    "/runs?commit={prefix}",
    "/runs?status=fail",
    "/runs/{run}",
    "/runs/{run}/verdict",
    "/compare?base={base}&head={prefix}",
    "/series",
    "/series?pattern=op_0 layout=*padded",
    "/series?pattern=layout=none",
    "/series/{series}",
    "/slower?since={base}",
    "/alerts",
    "/alerts?state=open",
    "/alerts/{alert}",
]
SHOWN = [
    "",
    "/runs",
    "/runs/{run}",
    "/runs/{run}/matrix",
    "/runs/{run}/findings",
    "/runs/{run}/results",
    "/runs/{run}/results?q=layout=*padded",
    "/compare?base={base}&head={prefix}",
    "/series",
    "/series/{series}",
    "/slower?since={base}",
    "/alerts",
    "/alerts?state=fixed",
    "/alerts/{alert}",
    "/jobs",
    "/rules",
    "/badge.svg",
]
PATHS = [*(API + query for query in QUERIES), *(PAGES + page for page in SHOWN)]


def seeded(folder, cluster, name):
    url = cluster.url.set(database=name)
    if not sql(cluster.url, f"SELECT 1 FROM pg_database WHERE datname = '{name}'"):
        sql(cluster.url, "DROP DATABASE IF EXISTS partial")
        partial = new_database(cluster, "partial", "template1" if name == "small" else "small")
        if name == "small":
            post_episode(folder, partial, LIBRARY)
        grow(partial, RUNS[name])
        sql(cluster.url, f"ALTER DATABASE partial RENAME TO {name}")
    return url


class Reader:
    """Asks for a different run, series or alert each time, so that no cache of answers would help."""

    def __init__(self, service, url, runs):
        self.http = httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}, timeout=90)
        self._runs = sql(url, "SELECT array_agg(uuid ORDER BY id) FROM runs")[:runs]
        self._series, self._alerts = (sql(url, f"SELECT array_agg(id) FROM {table}") for table in ("series", "alerts"))
        self._rng = random.Random(0)

    def time(self, path):
        rng = self._rng
        base, head = sorted(rng.sample(range(len(self._runs)), 2))
        names = {"run": self._runs[head], "prefix": sha(f"main {head}")[:10], "base": sha(f"main {base}")}
        address = path.format(**names, series=rng.choice(self._series), alert=rng.choice(self._alerts))
        return milliseconds(lambda: self.http.get(address).raise_for_status())


def queries(report, small, large, paths, repeats):
    for path in paths:
        before, after = zip(*[(small.time(path), large.time(path)) for _ in range(repeats + 1)][1:], strict=True)
        name = path.replace(API, "API ~").replace(PAGES, "page ~")
        report.at_most(f"{name}, 95th percentile", p95(after), 200, "ms")
        report.at_most(
            "    its median over that at 1 million", statistics.median(after) / statistics.median(before), 2, "x"
        )


def readers_during_ingest(report, reader, url, setting):
    """Each reader asks for something every two seconds, while runs arrive at 5,000 results a second."""
    first, done = sql(url, "SELECT count(*) FROM runs"), threading.Event()
    bodies = [LIBRARY.body(first + n) for n in range(20)]
    paths = [path for path in PATHS if "compare" not in path]

    def read(number):
        rng, times = random.Random(number), []
        while not done.wait(rng.uniform(0, 4)):
            times.append(reader.time(rng.choice(paths)))
        return times

    with (
        ThreadPoolExecutor(READERS) as pool,
        httpx.Client(base_url=f"{reader.http.base_url}{API}", headers=reader.http.headers, timeout=90) as http,
    ):
        readers, start = [pool.submit(read, number) for number in range(READERS)], time.perf_counter()
        try:
            for number, body in enumerate(bodies):
                time.sleep(max(start + number - time.perf_counter(), 0))
                post(http, body)
            drain(url, ["judge"])
        finally:
            done.set()
        seconds = time.perf_counter() - start
    times = [one for reading in readers for one in reading.result()]
    report.note(f"{READERS} readers during ingest, {setting}: answers, no error", len(times))
    report.note("    median", statistics.median(times), "ms")
    report.note("    95th percentile", p95(times), "ms")
    report.note("    results stored and judged meanwhile, of 5,000 offered", len(bodies) * LIBRARY.size / seconds, "/s")
    drain(url)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--only", help="Time only the paths that hold this text. `ingest` runs the readers alone.")
    parser.add_argument("--repeats", type=int, default=20)
    options, report = parser.parse_args(), Report()
    with workspace(options.data_dir) as (folder, cluster):
        small, large = (seeded(folder, cluster, name) for name in RUNS)
        with Service(folder, env=serving(small)) as one, Service(folder, env=serving(large)) as ten:
            drain(large)
            readers = Reader(one, small, RUNS["small"]), Reader(ten, large, RUNS["large"])
            queries(report, *readers, [path for path in PATHS if (options.only or "") in path], options.repeats)
            if options.only in (None, "ingest"):
                readers_during_ingest(report, readers[1], large, "one process")
            report.at_most("peak memory at 10 million results", peak_memory(ten.process.pid), 300, "MB")
        if options.only in (None, "ingest"):
            with Service(folder, env=serving(large)), Service(folder, "--no-jobs", env=serving(large)) as front:
                readers_during_ingest(report, Reader(front, large, RUNS["large"]), large, "two processes")
        results = sql(large, "SELECT sum(result_count) FROM runs")
        report.at_most(f"storage a result, of {results:,}", int(sql(large, STORED)) / results, 400, "bytes")
    report.close()


if __name__ == "__main__":
    main()
