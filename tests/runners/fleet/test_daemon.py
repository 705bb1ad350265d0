"""Real daemons against a real service."""

import json
import signal

from tests.runners.fleet.daemons import is_running, start_held
from tests.service.fleet.stand_in import queue
from tests.service_fixtures import ADMIN_TOKEN, eventually


def test_sigterm_lets_the_job_finish_and_takes_no_other(project, quick, daemons):
    job, runner, _ = start_held(project, quick, daemons)
    other = queue(project.client, repo=str(quick.path), commit=quick.commit())
    runner.terminate()
    eventually(lambda: "Finishing the job in hand" in runner.log.read_text())
    daemons.gate.open()
    assert runner.wait(60) == 0
    assert [project.client.job(each.id).state for each in (job, other)] == ["done", "queued"]


def test_cancelling_a_time_out_and_a_second_signal_each_stop_the_work(project, quick, daemons):
    client = project.client
    job, runner, pid = start_held(project, quick, daemons, "--lease=4")
    eventually(lambda: "measuring" in client.job_log(job.id).text)
    client.cancel_job(job.id)
    eventually(lambda: not is_running(pid))
    slow = queue(client, repo=str(quick.path), timeout=1)
    assert eventually(lambda: client.job(slow.id).message) == "It did not finish within 1 s."
    last = queue(client, repo=str(quick.path))
    eventually(lambda: "measuring" in client.job_log(last.id).text)
    runner.send_signal(signal.SIGINT)
    eventually(lambda: "Finishing the job in hand" in runner.log.read_text())
    runner.terminate()
    assert runner.wait(60) == 0
    assert [client.job(each.id).state for each in (job, slow, last)] == ["cancelled", "failed", "queued"]
    eventually(lambda: not any(map(is_running, daemons.gate.started())))


def test_the_code_gets_no_secret_and_a_fork_runs_only_once_approved(project, quick, daemons):
    client, url = project.client, str(quick.path)
    base, sha = quick.git("rev-parse", "HEAD"), quick.pull_request(7)
    pull, elsewhere = queue(client, repo=url, pull_request=7), queue(client, repo=f"{url}-other")
    secrets = {"CLOUD_KEY": "a secret", "TRITON_API_KEY": "a secret", "WANTED": "yes"}
    daemons.start(project, quick, "--pass-env=WANTED", "--pass-env=STRIDEWATCH_*", env=secrets)
    held = eventually(lambda: list(client.jobs(["held"])))
    assert ([job.work.commit for job in held], daemons.gate.started()) == ([sha], [])
    client.approve_job(pull.id)
    eventually(lambda: len(list(client.runs())) == 2)
    assert client.verdict(client.job(pull.id).run_id).baseline.sha == base
    assert client.job(elsewhere.id).attempts == 0
    for seen in (path.read_text() for path in daemons.gate.folder.glob("*.started")):
        assert json.loads(seen)["WANTED"] == "yes"
        assert "a secret" not in seen
        assert ADMIN_TOKEN not in seen
