"""One real `bench --post` of a wrong kernel, followed to its case's page and to a webhook over HTTPS."""

import html
import re
import shlex
import ssl
import subprocess
from types import SimpleNamespace

import pytest

from examples.ci.verify_webhook import is_genuine
from stridewatch.runfiles import read_run
from stridewatch.schema.webhooks import NewWebhook, WebhookMessage
from tests.dashboards.reading import Document, Visitor
from tests.service.webhooks.loopback import Loopback
from tests.service_fixtures import Project, Service, eventually, stridewatch

SUITE = """
import stridewatch, torch

def ignores_strides(x):
    return x.as_strided(x.shape, (x.shape[1], 1)).clone()

copy = stridewatch.Operator(
    "copy", inputs=lambda: torch.randn(8, 8), reference=torch.clone, impls={"mine": ignores_strides},
    layouts=["transposed"],
)
"""
CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test "
    "-addext subjectAltName=IP:127.0.0.1"
)


@pytest.fixture(scope="module")
def posted(tmp_path_factory, session_folder, new_database):
    folder = tmp_path_factory.mktemp("library")
    (folder / "my suite.py").write_text(SUITE)
    subprocess.run(CERTIFY.split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert", folder / "key")
    env = {
        "STRIDEWATCH_DATABASE_URL": new_database(),
        "STRIDEWATCH_WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1",
        "SSL_CERT_FILE": str(folder / "cert"),
    }
    with Loopback(tls) as receiver, Service(session_folder, env=env) as service:
        project = Project(service)
        hook = project.client.add_webhook(NewWebhook(url=f"https://127.0.0.1:{receiver.port}/hook"))
        flags = ["--device", "cpu", "--samples", 3, "--commit", "a" * 40, "--branch", "main", "--out", "run.json"]
        done = stridewatch("bench", "my suite.py", "--post", *flags, env=project.env, cwd=folder)
        assert "is wrong" in done.stdout, done.stderr
        yield SimpleNamespace(project=project, folder=folder, printed=done.stdout, receiver=receiver, hook=hook)


def test_the_command_on_a_posted_case_s_page_shows_its_fault_again(posted):
    visitor = Visitor(posted.project)
    run_page = visitor.read(re.search(r"/projects/\S+/runs/[0-9a-f-]+", posted.printed)[0])
    case_page = visitor.get(run_page.find("a", "sentence")[0]["href"]).text
    visitor.close()
    command = shlex.split(html.unescape(re.search(r"<pre>(stridewatch bench .*?)</pre>", case_page)[1]))
    done = stridewatch(*command[1:], "--out", "again.json", cwd=posted.folder)
    assert done.returncode == 0, done.stderr
    [again] = read_run(posted.folder / "again.json").results
    [first] = [one for one in read_run(posted.folder / "run.json").results if one.case == again.case]
    assert (again.case.impl, again.status, again.message) == ("mine", "incorrect", first.message)
    assert "transposed" in again.case.params["layout"]
    assert again.message in Document(case_page).text


def test_its_alert_reaches_a_webhook_over_https_with_a_valid_signature(posted):
    request = eventually(lambda: posted.receiver.requests)[0]
    message = WebhookMessage.model_validate_json(request.body)
    assert (request.path, message.type, message.alert.kind) == ("/hook", "alert.opened", "incorrect")
    assert message.alert.id in [alert.id for alert in posted.project.client.alerts()]
    assert is_genuine(posted.hook.secret, request.headers, request.body)
    assert not is_genuine(posted.hook.secret, request.headers, request.body + b" ")
    assert eventually(lambda: next(posted.project.client.webhooks()).delivered_at)
