import uuid

from tests import builders
from tests.dashboards.reading import Document
from tests.service.fleet.stand_in import StandIn, queue
from tests.service_fixtures import eventually

REPOSITORY = "https://forge.invalid/kernels.git"


def test_triage_and_notes(own_regressed, visit):
    project = own_regressed.project
    visitor, path = visit(project, project.token("write")), f"alerts/{next(iter(project.client.alerts())).id}"
    assert visitor.submit(f"{path}/events", state="false_alarm", note="A noisy card.").status_code == 303
    event = project.http.get(f"/{path}").json()["events"][-1]
    assert (event["actor"], event["state"], event["note"]) == ("a write token", "false_alarm", "A noisy card.")
    assert visitor.rows("alerts", "alerts") == []
    assert len(visitor.rows("alerts", "alerts", state="all", q="TRANSPOSED h100")) == 1
    assert visitor.submit(f"{path}/events", note=" ").status_code == 422
    assert visitor.submit(f"{path}/events", note="a\x00b").status_code == 422


def test_confirm_and_bisect_queue_jobs_or_say_why_not(own_regressed, visit):
    project = own_regressed.project
    visitor, path = visit(project), f"alerts/{next(iter(project.client.alerts())).id}"
    refused = visitor.submit(f"{path}/jobs", kind="confirm")
    assert refused.status_code == 409
    assert "stridewatch queue" in Document(refused.text).text
    project.http.post("/triggers", json={"on": "push", "suite": "index_add", "repo": REPOSITORY}).raise_for_status()
    job = visitor.submit(f"{path}/jobs", kind="confirm").headers["location"]
    assert "confirm index_add" in visitor.read(job).text
    assert job in [link["href"] for link in visitor.read(path).find("a")]
    assert "already narrowed" in visitor.submit(f"{path}/jobs", kind="bisect").text


def test_a_wide_alert_is_bisected_from_its_page(project, visit):
    project.post(builders.run([builders.result(100)], "a", suite="suite.py"))
    head = builders.run([builders.result(150)], "c", ["b"], hour=2, suite="suite.py")
    head["commit"]["ancestry"] = {builders.sha("b"): [builders.sha("a")]}
    project.post(head)
    project.http.post("/triggers", json={"on": "push", "suite": "suite.py", "repo": REPOSITORY}).raise_for_status()
    answer = visit(project).submit(f"alerts/{next(project.client.alerts()).id}/jobs", kind="bisect")
    [job] = project.client.jobs()
    assert answer.headers["location"].endswith(f"/jobs/{job.id}")
    assert (job.kind, job.work.base, job.work.commit) == ("bisect", builders.sha("a"), builders.sha("c"))


def test_a_fork_s_commit_is_approved_from_its_job_s_page(project, visit):
    runner, job = StandIn(project.client), queue(project.client, commit=builders.sha(1), pull_request=7)
    runner.finish(runner.claim(), "needs_approval", commit=builders.sha(1))
    visitor = visit(project, project.token("write"))
    assert "waits for approval" in visitor.read(f"jobs/{job.id}").text
    assert visitor.submit(f"jobs/{job.id}/approve").status_code == 303
    assert (project.client.job(job.id).approved_by, runner.claim().approved) == ("a write token", True)


def test_the_fleet_shows_runners_jobs_and_logs(project, visit):
    new = {"suite": "index_add", "repo": REPOSITORY, "commit": builders.sha(1)}
    path = f"jobs/{project.http.post('/jobs', json=new).json()['id']}"
    card = {"name": "<b>box</b>", "device": "cuda", "model": builders.H100, "repos": ["forge.invalid/kernels"]}
    runner = f"/runners/{uuid.uuid4()}"
    project.http.put(runner, json={"card": card, "state": "idle"}).raise_for_status()
    lease = eventually(lambda: project.http.post(f"{runner}/claim", json={"card": card, "wait": 5}).json()["lease"])
    log = "\x1b[31m<b>compiling</b>\x1b[0m\n"
    project.http.post(f"/{path}/heartbeat", json={"token": lease["token"], "log": log}).raise_for_status()
    visitor = visit(project)
    assert "busy <b>box</b>" in visitor.read("jobs").text
    for column in visitor.rows("jobs", "jobs")[0]:
        assert [row["state"] for row in visitor.rows("jobs", "jobs", sort=column)] == ["running"]
    assert " <b>compiling</b> " in visitor.read(path).text
    whole = visitor.get(f"{path}/log")
    assert whole.headers["content-type"].startswith("text/plain")
    assert whole.text.endswith("<b>compiling</b>\n")
    assert visitor.submit(f"{path}/approve").status_code == 409
    assert visitor.submit(f"{path}/cancel").status_code == 303
    assert project.http.get(f"/{path}").json()["state"] == "cancelled"


def test_rules_are_added_and_removed(project, visit):
    visitor = visit(project)
    visitor.submit("rules", pattern="impl=triton", kind="", threshold="1.2", expires="30d", reason="Noisy.")
    (stored,) = project.http.get("/rules").json()["items"]
    assert (stored["rule"]["threshold"], stored["rule"]["mute"], bool(stored["rule"]["expires"])) == (1.2, False, True)
    assert "flag above 1.2x" in visitor.read("rules").text
    visitor.submit(f"rules/{stored['id']}/remove")
    assert project.http.get("/rules").json()["items"] == []


def test_a_refused_form_names_the_field_and_keeps_what_was_typed(project, visit):
    visitor = visit(project)
    for field, typed in (
        ("threshold", "0.5"),
        ("threshold", "nan"),
        ("expires", "soon"),
        ("expires", "2020-01-01"),
        ("pattern", "'"),
    ):
        answer = visitor.submit("rules", **{"pattern": "*", "threshold": "2", "reason": "Keep me.", field: typed})
        page = Document(answer.text)
        assert answer.status_code == 422
        assert f"Nothing was changed: {field}" in page.text
        assert {"Keep me.", typed} <= {one.get("value") for one in page.find("input")}
    assert project.http.get("/rules").json()["items"] == []


def test_a_new_token_is_shown_once(project, visit):
    visitor = visit(project)
    answer = visitor.submit("tokens", name="ci", role="write")
    (secret,) = [word for word in Document(answer.text).text.split() if word.startswith("sw_")]
    assert answer.headers["cache-control"] == "no-store"
    assert project.http_with(secret).get("/runs").status_code == 200
    assert secret not in visitor.get("tokens").text


def test_webhooks_show_only_their_host_and_refuse_private_ones(project, service, visit):
    visitor = visit(project)
    assert visitor.submit("webhooks", url=f"{service.url}/hook", kind="json").status_code == 422
    assert "signing secret" in visitor.submit("webhooks", url="https://hooks.invalid/credential", kind="json").text
    listed = visitor.get("webhooks").text
    assert ("hooks.invalid" in listed, "credential" in listed) == (True, False)
    visitor.submit(f"webhooks/{project.http.get('/webhooks').json()['items'][0]['id']}/remove")
    assert project.http.get("/webhooks").json()["items"] == []


def test_project_settings(project, visit):
    visitor = visit(project)
    assert visitor.submit("settings", default_branch="main", repository_url="javascript:1").status_code == 422
    visitor.submit("settings", default_branch="trunk", repository_url=REPOSITORY, public="true")
    stored = visit(project, None).get(f"/api/v1/projects/{project.name}").json()
    assert (stored["default_branch"], stored["repository_url"]) == ("trunk", REPOSITORY)
    visitor.submit("settings", default_branch="trunk")
    visit(project, None).read("", 401)


def test_a_rule_shows_the_cases_that_it_matches_by_name(project, visit):
    project.post(builders.run([builders.result(op="add", n=1), builders.result(op="add", n=2), builders.result()]))
    visitor, series = visit(project), next(project.client.series("n=2"))

    def added(pattern):
        return visitor.read(visitor.submit("rules", pattern=pattern, mute="true").headers["location"]).text

    assert "add matches 2 cases Case add [triton] (n 1) add [triton] (n 2) " in added("add")
    assert "ad matches no case" in added("ad")
    assert "matches 1 case Case add [triton] (n 2)" in visitor.read("rules", pattern=f"id={series.case.id}").text
    added(f"id={series.case.id}")
    assert "add [triton] (n 2)" in visitor.read("rules").text


def test_a_job_that_no_runner_can_claim_says_why(project, visit):
    visitor, job = visit(project), queue(project.client, model="H100", labels=["fast"])
    steps = [
        ("No runner is online", {"repos": [REPOSITORY]}),
        ("No online runner allows git.example/acme/kernels", {"model": "NVIDIA A10"}),
        ("It needs H100, and the runners that allow its repository have NVIDIA A10", {}),
        ("all of its labels: fast", {"labels": ["fast"]}),
    ]
    for reason, card in steps:
        assert all(reason in visitor.read(path).text for path in ("jobs", f"jobs/{job.id}"))
        runner = StandIn(project.client, **card)
        presence = {"card": runner.card.model_dump(), "state": "idle"}
        project.http.put(f"/runners/{runner.id}", json=presence).raise_for_status()
    assert not [reason for reason, _ in steps if reason in visitor.read(f"jobs/{job.id}").text]


def test_two_webhooks_on_one_host_are_told_apart(project, visit):
    visitor = visit(project)
    for channel in ("kernels", "releases"):
        visitor.submit("webhooks", url=f"https://hooks.invalid/{channel}", kind="slack", name=f"#{channel}")
    text, hooks = visitor.read("webhooks").text, list(project.client.webhooks())
    assert [hook.name for hook in hooks] == ["#releases", "#kernels"]
    assert all(f"{hook.id} {hook.name} hooks.invalid slack" in text for hook in hooks)
