import httpx
import pytest

from tests.dashboards.reading import Document
from tests.service_fixtures import ADMIN_TOKEN, Project, Service


def test_a_private_page_asks_for_a_token_and_returns_there(project, visit):
    stranger = visit(project, None)
    form = stranger.read("runs", 401, status_filter="fail")
    back = next(field["value"] for field in form.find("input") if field.get("name") == "next")
    answer = stranger.sign_in(project.token("read"), next=back)
    assert answer.headers["location"] == f"{stranger.root}/runs?status_filter=fail"
    assert "No runs yet" in stranger.read("runs").text


def test_pages_take_a_bearer_token_and_public_ones_need_none(project, service, visit):
    stranger, token = visit(project, None), project.token("read")
    assert stranger.get("runs", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    assert stranger.get("runs", headers={"Authorization": "Bearer wrong"}).status_code == 401
    public = Project(service, public=True)
    assert public.name in stranger.read("/").text
    assert project.name not in stranger.read("/").text
    stranger.read(f"/projects/{public.name}/runs")
    stranger.read(f"/projects/{public.name}/tokens", 401)
    assert stranger.post(f"/projects/{public.name}/rules", data={"pattern": "*", "mute": "true"}).status_code == 401


def test_a_token_reaches_no_other_project(project, regressed, visit):
    visitor = visit(project, project.token("admin"))
    visitor.read(f"/projects/{regressed.project.name}/{regressed.page}", 404)
    visitor.read(regressed.page, 404)
    series = regressed.project.http.get("/series").json()["items"][0]["id"]
    alert = regressed.project.http.get("/alerts").json()["items"][0]["id"]
    visitor.read(f"series/{series}", 404)
    visitor.read(f"alerts/{alert}", 404)


def test_the_cookie_does_not_authorise_the_api(project, visit):
    answer = visit(project).get(f"/api/v1/projects/{project.name}/runs")
    assert (answer.status_code, answer.headers["content-type"]) == (401, "application/problem+json")


def test_revoking_a_token_or_signing_out_ends_the_sign_in(project, visit):
    reader, admin = visit(project, project.token("read")), visit(project)
    reader.read("runs")
    token_id = project.http.get("/tokens").json()["items"][0]["id"]
    assert admin.submit(f"tokens/{token_id}/revoke").status_code == 303
    reader.read("runs", 401)
    assert "stridewatch" not in reader.cookies
    assert admin.submit("/logout").status_code == 303
    admin.read("runs", 401)


def test_the_cookie_is_hidden_from_scripts_and_secure_behind_https(project, service, visit):
    plain = visit(project, None).sign_in(ADMIN_TOKEN).headers["set-cookie"]
    assert "HttpOnly" in plain
    assert "SameSite=lax" in plain
    assert "Secure" not in plain
    proxied = {"X-Forwarded-Proto": "https"}
    form = httpx.get(f"{service.url}/login", headers=proxied)
    proxied["Cookie"] = form.headers["set-cookie"].partition(";")[0]
    fields = {"csrf": Document(form.text).csrf, "token": ADMIN_TOKEN}
    secure = httpx.post(f"{service.url}/login", data=fields, headers=proxied).headers["set-cookie"]
    assert secure.startswith("__Host-")
    assert "Secure" in secure


def test_sign_in_leads_only_to_this_site(project, visit):
    visitor = visit(project, None)
    for elsewhere in ("//x.invalid", "https://x.invalid", "/\\x.invalid", "/\t/x.invalid", "javascript:1", "/a\n", ""):
        assert visitor.sign_in(ADMIN_TOKEN, next=elsewhere).headers["location"] == "/"


def test_forms_need_their_csrf_token(project, visit):
    admin, rule = visit(project), {"pattern": "*", "mute": "true"}
    anothers = visit(project, project.token("write")).read("rules").csrf
    for fields in ({}, {"csrf": "é"}, {"csrf": anothers}):
        assert admin.post("rules", data=rule | fields).status_code == 403
    own = rule | {"csrf": admin.read("rules").csrf}
    assert admin.post("rules", data=own, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert project.http.get("/rules").json()["items"] == []
    assert visit(project, None).post("/login", data={"token": ADMIN_TOKEN}).status_code == 403
    assert admin.post("rules", data=own).status_code == 303


def test_another_process_honours_the_sign_in_and_limits_failed_ones(project, service, open_folder, visit):
    admin, guesser = visit(project), visit(project, None)
    fields = {"csrf": admin.read("rules").csrf, "pattern": "*", "mute": "true"}
    guess = {"csrf": guesser.read("/login").csrf, "token": "sw_wrong"}
    with Service(open_folder, env=service.env) as other:
        admin.origin = guesser.origin = other.url
        assert admin.post("rules", data=fields).status_code == 303
        refused = guesser.post("/login", data=guess)
        assert (refused.status_code, "sw_wrong" in refused.text) == (401, False)
        assert any(guesser.post("/login", data=guess).status_code == 429 for _ in range(130))
    assert ADMIN_TOKEN not in other.log.read_text()


@pytest.mark.parametrize(
    ("role", "path"),
    [
        *(("read", path) for path in ("rules", "rules/1/remove", "alerts/1/events", "alerts/1/jobs", "jobs/1/approve")),
        *(("write", path) for path in ("tokens", "tokens/1/revoke", "webhooks", "webhooks/1/remove", "settings")),
    ],
)
def test_a_form_needs_its_role(project, visit, role, path):
    assert visit(project, project.token(role)).submit(path).status_code == 403


def test_errors_are_pages_outside_the_api(regressed, visit):
    visitor = visit(regressed.project)
    assert "no page" in visitor.read("/nowhere", 404).text
    assert "run_id" in visitor.read("runs/not-an-id", 422).text
    assert "sort" in visitor.read("runs", 422, sort="nonsense").text
    assert "page" in visitor.read("runs", 422, page="-1").text
    assert "cannot read the pattern" not in visitor.read(f"{regressed.page}/results", 200, q="'").text
    assert "no table" in visitor.read("runs", 404, csv="nonsense").text
    assert visitor.get("/api/v1/nowhere").headers["content-type"] == "application/problem+json"


def test_the_policy_allows_no_inline_code(project, visit):
    for path in ("", "/login", "/nowhere", "/docs"):
        policy = visit(project).get(path).headers["content-security-policy"]
        assert "default-src 'none'; script-src 'self';" in policy
        assert "unsafe" not in policy
