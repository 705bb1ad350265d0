from tests import builders


def test_a_preview_is_the_verdict_that_posting_gives_and_stores_nothing(project):
    project.post(builders.run([builders.result(100)]))
    run = builders.run([builders.result(150), builders.result(op="new")], commit="b", parents=["a"], hour=1)
    preview = project.http.post("/preview", json=run).json()
    assert preview["status"] == "fail"
    assert [len(project.http.get(path).json()["items"]) for path in ("/runs", "/series", "/alerts")] == [1, 1, 0]
    assert project.post(run).model_dump(mode="json") == preview == project.http.post("/preview", json=run).json()


def test_a_preview_needs_the_right_to_post_and_a_valid_run(project):
    run = builders.run([builders.result(100) | {"retimes": [[-1.0]]}])
    assert project.http_with(project.token("read")).post("/preview", json=run).status_code == 403
    refused = project.http.post("/preview", json=run)
    assert (refused.status_code, "retimes: a time cannot be negative" in refused.text) == (422, True)
