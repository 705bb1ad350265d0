"""Nothing that was acknowledged is lost, whatever dies."""

import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from stridewatch_service.cluster.cluster import Cluster
from tests.builders import result, run
from tests.service.processes import postmaster, signal_postgres
from tests.service_fixtures import Project, Service, eventually

RESULTS = [result(10 + n, shape=[n]) for n in range(260)]  # two blocks


class Posters:
    """Four senders that post new runs until told to stop, and remember what they were answered."""

    def __init__(self, project):
        self.project, self.sent, self.acknowledged, self.statuses = project, {}, [], set()
        self._stopping, self._pool = threading.Event(), ThreadPoolExecutor(4)

    def __enter__(self):
        self._senders = [self._pool.submit(self._send, sender) for sender in range(4)]
        return self

    def __exit__(self, *error):
        self.stop()

    def stop(self):
        self._stopping.set()
        for sender in self._senders:
            sender.result()

    def wait_for_more(self):
        wanted = len(self.acknowledged) + 8
        eventually(lambda: len(self.acknowledged) >= wanted)

    def _send(self, sender):
        for n in range(2000):
            if self._stopping.is_set():
                return
            posted = run(RESULTS, (sender, n), [(sender, n - 1)], hour=n, suite=f"suite {sender}")
            self.sent[posted["id"]] = posted
            try:
                status = self.project.http.post("/runs", json=posted).status_code
            except httpx.TransportError:
                status = None
            self.statuses.add(status)
            if status == 201:
                self.acknowledged.append(posted["id"])
            else:
                time.sleep(0.2)


def assert_whole_and_judged(project, sent, acknowledged):
    stored = [str(info.id) for info in project.client.runs()]
    assert set(acknowledged) <= set(stored)
    for run_id in stored:
        assert project.http.get(f"/runs/{run_id}").json() == sent[run_id]
        assert project.client.verdict(run_id).status == "pass"


def ready(service):
    return httpx.get(f"{service.url}/readyz", timeout=60).status_code == 200


def test_kill_9_of_the_service_and_of_postgresql_during_posts(open_folder):
    data = open_folder / "data"
    with Service(open_folder, "--data-dir", data) as service, Posters(Project(service)) as posters:
        posters.wait_for_more()
        service.kill()
        service.start()
        posters.wait_for_more()

        signal_postgres(data, signal.SIGKILL)
        posters.wait_for_more()
        assert 503 in posters.statuses

        service.kill()
        signal_postgres(data, signal.SIGKILL)
        service.start()
        posters.wait_for_more()

        server = postmaster(data)
        os.kill(server, signal.SIGKILL)  # alone, so that its children outlive it
        eventually(lambda: ready(service) and postmaster(data) != server)
        posters.wait_for_more()

        posters.stop()
        assert posters.statuses == {201, 503, None}
        assert_whole_and_judged(posters.project, posters.sent, posters.acknowledged)


def test_with_the_database_away_the_answer_is_503_until_it_is_back(open_folder):
    cluster = Cluster(open_folder / "data")
    cluster.initialize()
    cluster.ensure_running()
    try:
        with Service(open_folder, env={"STRIDEWATCH_DATABASE_URL": cluster.url.render_as_string()}) as service:
            project, posted = Project(service), run()
            cluster.account.run([cluster.binaries.folder / "pg_ctl", "stop", "-D", cluster.files], cluster.data_dir)
            for response in (project.http.post("/runs", json=posted), project.http.get("/runs")):
                assert (response.status_code, response.headers["retry-after"]) == (503, "2")
                assert response.headers["content-type"] == "application/problem+json"
            assert not ready(service)
            assert httpx.get(f"{service.url}/healthz").status_code == 200
            assert "stridewatch_database_up 0" in httpx.get(f"{service.url}/metrics").text

            cluster.ensure_running()
            assert project.post(posted).status == "pass"
            signal_postgres(cluster.data_dir, signal.SIGSTOP)
            try:
                assert not ready(service)
            finally:
                signal_postgres(cluster.data_dir, signal.SIGCONT)
            eventually(lambda: ready(service))
        assert "Traceback" not in service.log.read_text()
    finally:
        cluster.stop()


@pytest.fixture
def small_disk(open_folder):
    disk = open_folder / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as file, pytest.raises(OSError, match="No space"):  # noqa: PT012
        for _ in range(100):
            file.write(bytes(2**20))


def test_with_the_disk_full_the_answer_is_503_until_there_is_room(open_folder, small_disk):
    with Service(open_folder, "--data-dir", small_disk / "data", env={"TMPDIR": str(small_disk)}) as service:
        with Posters(Project(service)) as posters:
            posters.wait_for_more()
            fill(small_disk)
            eventually(lambda: 503 in posters.statuses)
            assert "database's disk is full" in httpx.get(f"{service.url}/readyz").json()["detail"]
            spooled = run([result(shape=[n]) for n in range(4000)])
            assert posters.project.http.post("/runs", json=spooled).status_code == 503
            (small_disk / "filler").unlink()
            posters.wait_for_more()
            eventually(lambda: ready(service))
        assert posters.statuses == {201, 503}
        assert_whole_and_judged(posters.project, posters.sent, posters.acknowledged)
