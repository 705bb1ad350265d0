"""The whole way, with torch."""

from tests.runners.sleeper import suite
from tests.service_fixtures import stridewatch


def test_a_regression_is_confirmed_and_bisected_with_no_person(project, repo, daemons):
    first, good, guilty = repo.commit(suite()), repo.commit(), repo.commit(suite(0.01), "Wait a little")
    for options in (["--commit", first], []):
        assert stridewatch("queue", "suite.py", "--repo", repo.path, *options, env=project.env).returncode == 0
    daemons.until_idle(project, repo)
    jobs = [(job.kind, job.state) for job in project.client.jobs()]
    assert jobs == [(kind, "done") for kind in ("bisect", "confirm", "measure", "measure")]
    [alert] = project.client.alerts()
    assert (alert.kind, alert.good_sha, alert.bad_sha) == ("regression", good, guilty)
    assert "Measured again" in alert.message
    assert f'It came with {guilty[:8]}, "Wait a little".' in project.client.alert(alert.id).events[-1].note
    assert stridewatch("check", "--wait", env=project.env, cwd=repo.path).returncode == 1
