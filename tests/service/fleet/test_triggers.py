import hashlib
import hmac
import json
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import httpx
import pytest

from stridewatch.schema.fleet import NewTrigger
from tests.builders import run, sha
from tests.service.fleet.stand_in import REPO, StandIn
from tests.service_fixtures import eventually, stridewatch


@pytest.fixture
def deliver(project):
    """Sends an event as GitHub does, and returns the response."""
    for on in ("push", "pull_request"):
        project.client.add_trigger(NewTrigger(suite="suite.py", repo="git@git.example:acme/kernels", on=on))
    hook = project.client.renew_github_secret()

    def send(kind, payload, secret=hook.secret, form=False):
        body = (urlencode({"payload": json.dumps(payload)}) if form else json.dumps(payload)).encode()
        signature = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {"X-GitHub-Event": kind, "X-Hub-Signature-256": signature}
        return httpx.post(project.service.url + hook.path, content=body, headers=headers, timeout=60)

    return send


def push(ref="refs/heads/main", repo=REPO, **more):
    return {"ref": ref, "after": sha("a"), "repository": {"clone_url": repo}, **more}


def pull_request(commit, action="opened", source=REPO):
    base = {"ref": "main", "sha": sha("base"), "repo": {"clone_url": REPO}}
    head = {"ref": "faster", "sha": sha(commit), "repo": source and {"clone_url": source}}
    return {"action": action, "number": 7, "pull_request": {"base": base, "head": head}, "repository": base["repo"]}


def test_a_push_is_measured_once_however_often_it_is_delivered(client, deliver):
    [job] = deliver("push", push()).json()["items"]
    assert (job["work"]["commit"], job["work"]["branch"]) == (sha("a"), "main")
    runner = StandIn(client)
    runner.finish(runner.claim(), run=run())
    assert [again["id"] for again in deliver("push", push(), form=True).json()["items"]] == [job["id"]]


def test_what_no_trigger_asks_for_queues_nothing(client, deliver):
    unwanted = [push("refs/heads/other"), push("refs/tags/main"), push(deleted=True), push(repo=f"{REPO}-other")]
    assert [deliver("push", event).status_code for event in unwanted] == [200] * 4
    assert deliver("ping", {"zen": "..."}).status_code == 200
    assert deliver("push", {"ref": 3}).status_code == 422
    assert deliver("push", push(), secret="another").status_code == 401
    client.renew_github_secret()
    assert deliver("push", push()).status_code == 401
    assert list(client.jobs()) == []


@pytest.mark.parametrize("source", ["https://git.example/someone/kernels.git", None])
def test_each_commit_from_a_fork_waits_for_approval(client, deliver, source):
    runner = StandIn(client)
    [first] = deliver("pull_request", pull_request("a", source=source)).json()["items"]
    assert (first["state"], runner.claim()) == ("held", None)
    assert client.approve_job(first["id"]).approved_by == "admin"
    assert runner.claim().approved
    [second] = deliver("pull_request", pull_request("b", "synchronize", source)).json()["items"]
    assert second["state"] == "held"


def test_a_new_push_or_closing_cancels_what_waits(client, deliver):
    for commit, action in (("a", "opened"), ("b", "synchronize")):
        deliver("pull_request", pull_request(commit, action))
    assert [job.state for job in client.jobs()] == ["queued", "cancelled"]
    deliver("pull_request", pull_request("b", "closed"))
    assert [job.state for job in client.jobs()] == ["cancelled", "cancelled"]


def test_a_schedule_keeps_its_time_of_day_and_makes_up_for_nothing(project):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(days=3, hours=1)
    arguments = ["jobs", "trigger", "suite.py", "--repo", REPO, "--every", "1d", "--start", start.isoformat()]
    assert stridewatch(*arguments, env=project.env).returncode == 0
    [job] = eventually(lambda: list(project.client.jobs()))
    [stored] = project.client.triggers()
    assert (job.work.branch, job.created_by) == ("main", f"schedule {stored.id}")
    assert stored.next_at == start + timedelta(days=4)
    project.client.remove_trigger(stored.id)
    assert list(project.client.triggers()) == []
