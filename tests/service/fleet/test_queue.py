import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from stridewatch.client import Client
from stridewatch.errors import ServiceRefused
from stridewatch.schema.fleet import MAX_LOG, MAX_LOG_CHUNK, Presence
from stridewatch_runners.fleet.joblog import JobLog
from tests.builders import run, sha
from tests.service.fleet.stand_in import REPO, StandIn, queue
from tests.service_fixtures import ADMIN_TOKEN, Project, eventually, stridewatch


def test_a_job_is_queued_once_and_keeps_the_higher_priority(client):
    first = queue(client, commit=sha("a"))
    again = queue(client, commit=sha("a"), repo="git@git.example:acme/kernels", priority=5)
    assert (again.id, again.priority) == (first.id, 5)
    with ThreadPoolExecutor(6) as pool:
        assert len({job.id for job in pool.map(lambda _: queue(client, commit=sha("b")), range(6))}) == 1


def test_a_branch_can_be_queued_again_once_its_tip_is_being_measured(client):
    first = queue(client, branch="main")
    StandIn(client).claim()
    assert queue(client, branch="main").id != first.id


def test_jobs_go_by_priority_then_age(client):
    jobs = [queue(client, commit=sha(name), priority=priority) for name, priority in enumerate([0, 3, 0, -1])]
    assert [StandIn(client).claim().job_id for _ in jobs] == [jobs[position].id for position in (1, 0, 2, 3)]


def test_a_job_goes_only_to_a_runner_that_fits(client):
    job = queue(client, model="A10", labels=["nvlink"], device="cuda")
    fitting = {"model": "NVIDIA A10", "labels": ["nvlink", "lab"]}
    for wrong in ({"model": "NVIDIA A100"}, {"labels": []}, {"device": "cpu"}, {"repos": [f"{REPO}-other"]}):
        assert StandIn(client, **fitting | wrong).claim() is None
    assert StandIn(client, **fitting).claim().job_id == job.id


def test_a_runner_whose_lease_has_lapsed_cannot_finish(client):
    job, late, other = queue(client, commit=sha("a")), StandIn(client), StandIn(client)
    stale = late.claim(lease=2)
    fresh = other.claim(wait=30)
    for act in (lambda: late.beat(stale), lambda: late.finish(stale, run=run())):
        with pytest.raises(ServiceRefused, match="has lapsed"):
            act()
    posted = run()
    assert other.finish(fresh, run=posted) == other.finish(fresh, run=posted)
    assert [str(stored.id) for stored in client.runs()] == [posted["id"]] == [str(client.job(job.id).run_id)]
    assert "fell silent" in client.job_log(job.id).text


def test_the_run_of_another_commit_is_refused_and_nothing_is_stored(client):
    job, runner = queue(client, commit=sha("a")), StandIn(client)
    with pytest.raises(ServiceRefused, match="is for the commit"):
        runner.finish(runner.claim(), run=run(commit="b"))
    assert (client.job(job.id).state, list(client.runs())) == ("running", [])


def test_only_a_machines_fault_is_tried_again_and_only_twice(client):
    runner = StandIn(client)
    queue(client, commit=sha("a"))
    assert runner.finish(runner.claim(), "code_fault", message="no such suite").state == "failed"
    queue(client, commit=sha("b"))
    assert runner.finish(runner.claim(), "handed_back").state == "queued"
    assert runner.finish(runner.claim(), "machine_fault").state == "queued"
    assert runner.offer(idle_for=0).pending
    ended = [runner.finish(runner.claim(wait=30), "machine_fault", message="disk full") for _ in range(2)]
    assert [job.state for job in ended] == ["queued", "failed"]
    assert ended[1].message == "Gave up after 4 attempts. disk full"


def test_a_lease_that_never_reached_its_runner_is_given_out_again_at_once(client):
    job, runner = queue(client), StandIn(client)
    lost = runner.claim()
    again = runner.claim()
    assert (again.job_id, again.token != lost.token) == (job.id, True)
    assert [(each.state, each.job_id) for each in client.runners()] == [("busy", job.id)]
    client.announce_runner(runner.id, Presence(card=runner.card, state="gone"))
    assert (client.job(job.id).state, next(client.runners()).state) == ("queued", "offline")


def test_waiting_runners_each_get_one_job(client):
    with ThreadPoolExecutor(5) as pool:
        leases = [pool.submit(StandIn(client).claim, wait=30) for _ in range(5)]
        eventually(lambda: len(list(client.runners())) == 5)
        jobs = [queue(client, commit=sha(name)).id for name in range(5)]
    assert sorted(lease.result().job_id for lease in leases) == jobs


def test_a_runner_that_hung_up_gets_no_job(project):
    dead = StandIn(project.client)
    body = json.dumps({"card": dead.card.model_dump(), "wait": 30})
    with contextlib.closing(socket.create_connection(("127.0.0.1", project.service.port))) as connection:
        connection.sendall(
            f"POST /api/v1/projects/{project.name}/runners/{dead.id}/claim HTTP/1.1\r\nHost: test\r\n"
            f"Authorization: Bearer {ADMIN_TOKEN}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        eventually(lambda: list(project.client.runners()))
    with ThreadPoolExecutor(1) as pool:
        lease = pool.submit(StandIn(project.client).claim, wait=30)
        eventually(lambda: len(list(project.client.runners())) == 2)
        job = queue(project.client)
    assert (lease.result().job_id, project.client.job(job.id).attempts) == (job.id, 1)


def test_a_log_takes_each_chunk_once_and_is_capped(client):
    job, runner = queue(client), StandIn(client)
    lease = runner.claim()
    for number, text in ((0, "one "), (0, "one "), (1, "two")):
        runner.beat(lease, number=number, log=text)
    first = client.job_log(job.id)
    assert (first.text, first.ended) == ("one two", False)
    for number in range(2, 14):
        runner.beat(lease, number=number, log="x" * MAX_LOG_CHUNK)
    assert len(client.job_log(job.id, first.next).text) == MAX_LOG - len(first.text)


def test_the_runner_keeps_both_ends_of_a_long_log():
    log = JobLog()
    log.write("\x1b[31mfirst\x00\r\n")
    for _ in range(300):
        log.write("x" * 10_000)
    log.write("last")
    sent = ""
    while chunk := log.chunk():
        assert log.chunk() == chunk
        sent += chunk
        log.sent()
    assert sent.startswith("first\n")
    assert log.rest().endswith("last")
    assert "characters are left out" in log.rest()
    assert len(sent + log.rest()) <= MAX_LOG


def test_rights_and_projects_are_kept_apart(project):
    job, url = queue(project.client), project.service.url
    as_runner, as_writer = (Client(url, project.token(role), project.name) for role in ("runner", "write"))
    for act in (lambda: queue(as_runner), lambda: as_runner.approve_job(job.id), lambda: StandIn(as_writer).claim()):
        with pytest.raises(ServiceRefused, match="403"):
            act()
    other = Project(project.service).client
    assert StandIn(other).claim() is None
    with pytest.raises(ServiceRefused, match="404"):
        other.cancel_job(job.id)
    assert StandIn(as_runner).claim().job_id == job.id


def test_the_commands_queue_list_and_cancel(project):
    def say(*arguments):
        done = stridewatch(*arguments, env=project.env)
        return done.returncode, done.stdout + done.stderr

    status, printed = say("queue", "[red]a.py", "--repo", REPO, "--model", "H100", "--json")
    job = json.loads(printed)
    assert (status, job["needs"]["model"]) == (0, "H100")
    assert say("jobs", "cancel", job["id"]) == (0, f"Job {job['id']} is cancelled: Cancelled by admin.\n")
    assert "[red]a.py" in say("jobs", "list")[1]
    assert say("queue", "../a.py", "--repo", REPO) == (
        2,
        "stridewatch: suite: must be a built-in suite, or the path of a .py file within the repository\n",
    )
