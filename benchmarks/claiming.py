"""How long 200 simulated runners take to claim a job, and what they cost the database while they wait.

python -m benchmarks.claiming

Each runner is a thread with a connection of its own. It holds a job for a while, sends heartbeats as the daemon does,
and then reports a fault in the code, which ends the job with no run to judge.
"""

import http.client
import json
import random
import statistics
import threading
import time
import uuid
from contextlib import suppress

from benchmarks.service.harness import Report, new_database, p95, serving, sql, workspace
from tests.builders import sha
from tests.service.fleet.stand_in import StandIn, queue
from tests.service_fixtures import Project, Service, eventually

RUNNERS, ONE_BY_ONE, BACKLOG = 200, 200, 600
POLL_S, HEARTBEAT_S = 25, 5
JOB_S = (10, 30)
IN_USE = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'stridewatch' AND {}
"""


class Simulation:
    def __init__(self, project):
        self.project, self.token = project, project.token("runner")
        self.card = StandIn(project.client).card.model_dump()
        self.claimed_at, self.claim_ms, self.holding = {}, [], False

    def run_one(self, number):
        rng, path = random.Random(number), f"/runners/{uuid.uuid4()}/claim"
        connection = http.client.HTTPConnection("127.0.0.1", self.project.service.port)
        time.sleep(rng.uniform(0, 10))
        # It ends when the service does.
        with suppress(OSError, http.client.HTTPException):
            while True:
                start = time.perf_counter()
                if lease := self._post(connection, path, card=self.card, wait=POLL_S)["lease"]:
                    self.claim_ms.append((time.perf_counter() - start) * 1e3)
                    self.claimed_at[lease["job_id"]] = time.perf_counter()
                    self._work(connection, lease, rng.uniform(*JOB_S) if self.holding else 0)

    def _work(self, connection, lease, seconds):
        path = f"/jobs/{lease['job_id']}"
        for number in range(int(seconds // HEARTBEAT_S)):
            connection.close()  # the service drops a connection that is idle for this long
            time.sleep(HEARTBEAT_S)
            self._post(connection, f"{path}/heartbeat", token=lease["token"], number=number, log="Measuring\n")
        connection.close()
        time.sleep(seconds % HEARTBEAT_S)
        self._post(connection, f"{path}/finish", token=lease["token"], ending="code_fault")

    def _post(self, connection, path, **body):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request("POST", f"/api/v1/projects/{self.project.name}{path}", json.dumps(body), headers)
        response = connection.getresponse()
        answer = response.read()
        assert response.status < 300, answer
        return answer and json.loads(answer)


def while_waiting(report, url):
    busy = []
    for _ in range(50):
        busy.append(sql(url, IN_USE.format("state <> 'idle'")))
        time.sleep(0.1)
    report.at_most(f"connections in use while {RUNNERS} wait, median of 50 looks", statistics.median(busy), 0)
    report.at_most("connections open, the pool's idle ones included", sql(url, IN_USE.format("true")), 20)


def one_by_one(report, simulation, client):
    delays = []
    for number in range(ONE_BY_ONE):
        start, job = time.perf_counter(), queue(client, commit=sha(number))
        delays.append((eventually(lambda job=job: simulation.claimed_at.get(job.id)) - start) * 1e3)
        time.sleep(0.05)
    report.note("from queueing to a waiting runner's lease, median", statistics.median(delays), "ms")
    report.at_most("from queueing to a waiting runner's lease, p95", p95(delays), 100, "ms")


def with_backlog(report, simulation, client):
    """The runners get the backlog's label only once it is all queued, so that no claim has to wait for a job."""
    for number in range(BACKLOG):
        queue(client, commit=sha(f"backlog {number}"), priority=number % 3, labels=["backlog"])
    simulation.holding, simulation.claim_ms = True, []
    simulation.card = simulation.card | {"labels": ["backlog"]}
    eventually(lambda: len(simulation.claimed_at) == ONE_BY_ONE + BACKLOG, 300)
    times = simulation.claim_ms
    report.note(f"a claim from a backlog, median of {len(times)}", statistics.median(times), "ms")
    report.at_most("a claim from a backlog, p95", p95(times), 100, "ms")


def main():
    report = Report()
    with (
        workspace() as (folder, cluster),
        Service(folder, env=serving(url := new_database(cluster, "fleet"))) as service,
    ):
        project = Project(service)
        simulation = Simulation(project)
        for number in range(RUNNERS):
            threading.Thread(target=simulation.run_one, args=[number], daemon=True).start()
        time.sleep(10)
        eventually(lambda: len(list(project.client.runners())) == RUNNERS)
        while_waiting(report, url)
        one_by_one(report, simulation, project.client)
        with_backlog(report, simulation, project.client)
        report.at_most("jobs that were leased twice", sum(job.attempts > 1 for job in project.client.jobs()), 0)
    report.close()


if __name__ == "__main__":
    main()
