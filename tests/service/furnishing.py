"""A project with one of everything in it, and all that can be read of it."""

import contextlib
import random
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.builders import result, run, sha
from tests.service_fixtures import Service

REPO = "https://git.example/kernels"  # only ever stored: no runner is started
CARD = {"name": "a card", "device": "cuda", "model": "H100", "repos": ["git.example/kernels"]}


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def service_with_receiver(folder, *arguments, env=None):
    """A service, and the address of a receiver of its own for its webhooks."""
    env = (env or {}) | {"STRIDEWATCH_WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1/32"}
    with ThreadingHTTPServer(("127.0.0.1", 0), _Receiver) as receiver, Service(folder, *arguments, env=env) as service:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        try:
            yield service, f"http://127.0.0.1:{receiver.server_port}/"
        finally:
            receiver.shutdown()


def commit(number, slowdown=1.0, **fields):
    """A run of the default branch in which the transposed case is this much slower."""
    rng = random.Random(number)
    results = [
        result(time, impl=impl, rng=rng, shape=[4096, 4096], layout=layout) | {"bytes": 2**27, "copy_us": 61.0}
        for impl, layout, time in (
            ("torch", "contiguous", 110),
            ("triton", "contiguous", 70),
            ("triton", "input=transposed", 75 * slowdown),
        )
    ]
    results[1] |= {
        "launches": [{"name": "index_add_kernel", "time_us": 70.0}],
        "operands": [{"name": "input", "dtype": "float32", "shape": [4096, 4096], "strides": [4096, 1]}],
    }
    fields = {"suite": "index_add", "software": {"torch": "2.11.0"}} | fields
    return run(results, f"m{number}", [f"m{number - 1}"] if number else [], hour=number, **fields)


def furnish(project, receiver):
    """Returns a value for each parameter that a route's path can have."""

    def add(path, body=None):
        return project.http.post(path, json=body).raise_for_status().json()

    for number in range(6):
        project.post(last := commit(number, 1.5 if number >= 4 else 1))
    project.post(commit(6, 3, branch="topic"))
    [alert] = project.client.alerts()
    add(f"/alerts/{alert.id}/events", {"state": "acknowledged", "note": "Looking into it."})
    job, runner = add("/jobs", {"suite": "index_add", "repo": REPO, "commit": sha("m5")}), uuid.uuid4()
    lease = add(f"/runners/{runner}/claim", {"card": CARD})["lease"]
    add(f"/jobs/{job['id']}/finish", {"token": lease["token"], "ending": "code_fault", "log": "No such suite.\n"})
    add("/github/secret")
    return {
        "project": project.name,
        "run_id": last["id"],
        "series_id": next(project.client.series("layout=*transposed")).id,
        "alert_id": alert.id,
        "rule_id": add("/rules", {"pattern": "mul", "threshold": 1.05, "reason": "It is noisy."})["id"],
        "token_id": add("/tokens", {"name": "ci", "role": "write"})["id"],
        "job_id": job["id"],
        "runner_id": str(runner),
        "trigger_id": add("/triggers", {"suite": "index_add", "repo": REPO, "on": "push"})["id"],
        "webhook_id": add("/webhooks", {"url": receiver})["id"],
    }


def everything(http):
    """What a project's stored state answers, by path. Nothing here depends on the time or on today's statistics."""

    def read(path):
        answers[path] = http.get(f"{str(http.base_url).rstrip('/')}{path}").raise_for_status().json()
        return answers[path]

    answers = {}
    for item in http.get("/runs").json()["items"]:
        read(f"/runs/{item['id']}")
        read(f"/runs/{item['id']}/verdict?wait=60")
    for path in ("", "/runs", "/rules", "/tokens", "/triggers", "/webhooks"):
        read(path)
    for item in read("/alerts")["items"]:
        read(f"/alerts/{item['id']}")
    for item in read("/jobs")["items"]:
        read(f"/jobs/{item['id']}/log")
    for item in read("/series")["items"]:
        answers[f"/series/{item['id']}"] = {"points": read(f"/series/{item['id']}")["points"]}
    return answers
