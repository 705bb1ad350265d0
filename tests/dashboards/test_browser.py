"""The pages in real Chromium. The `page` fixture fails a test on any error in the console."""

import re

import pytest

from stridewatch.schema.run import Run
from stridewatch_dashboards.report import report_html
from tests import builders
from tests.service_fixtures import ADMIN_TOKEN, stridewatch

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


def sign_in(page, project, path):
    page.goto(f"{project.service.url}/login?next=/projects/{project.name}/{path}#token={ADMIN_TOKEN}")
    page.wait_for_url(f"{project.service.url}/projects/{project.name}/{path}")


def drawn(page):
    page.wait_for_load_state()
    expect(page.locator(".chart:not([data-drawn])")).to_have_count(0)


def test_from_a_failed_check_to_the_guilty_layout_and_triage(page, own_regressed, tmp_path):
    project = own_regressed.project
    check = stridewatch("check", "--commit", builders.sha(5), env=project.env, cwd=tmp_path)
    assert check.returncode == 1, check.stderr
    sign_in(page, project, "runs")
    page.goto(re.search(r"http://\S+/runs/[0-9a-f-]+", check.stdout)[0])
    drawn(page)

    page.get_by_role("link", name="Open case").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("4096x4096, float32, input transposed")
    expect(page.locator("#layout .unusual")).to_contain_text("strides (1, 4096)")
    expect(page.locator("#launches tbody tr").first).to_have_text(re.compile(r"direct_copy_kernel\s+layout copy"))
    drawn(page)
    expect(page.locator("#launches .bars .point")).to_have_count(5)

    page.get_by_role("link", name=re.compile(r"^Alert \d+")).click()
    page.get_by_label("Note").fill("The new copy is mine.")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("acknowledged")
    drawn(page)
    (alert,) = project.client.alerts()
    assert (alert.state, project.client.alert(alert.id).events[-1].note) == ("acknowledged", "The new copy is mine.")


def test_the_sign_in_link_leaves_no_token_in_any_address(page, regressed):
    sent = []
    page.on("request", lambda request: sent.append(request.url.partition("#")[0] + request.headers.get("referer", "")))
    sign_in(page, regressed.project, "runs")
    assert page.evaluate("document.cookie") == ""
    assert ADMIN_TOKEN not in " ".join([*sent, page.url, regressed.project.service.log.read_text()])


def test_names_stay_text_in_charts(page, marked_up):
    sign_in(page, marked_up.project, marked_up.page)
    drawn(page)
    expect(page.locator(".legendtext").first).to_contain_text(marked_up.name[:30])
    page.locator(".bars .point").first.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(marked_up.name)
    page.mouse.down()
    page.mouse.up()
    page.wait_for_url("**/series/*")
    drawn(page)
    assert page.locator("#planted, .plot a").count() == 0


def test_keyboard_theme_and_phone_width(page, regressed):
    page.set_viewport_size({"width": 375, "height": 700})
    sign_in(page, regressed.project, f"{regressed.page}/matrix")
    backgrounds = set()
    for _ in range(2):
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.get_by_role("button", name="Theme").press("Enter")
    assert len(backgrounds) == 2
    page.locator("a.cell").first.focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_contain_text("4096x4096, float32, input transposed")
    drawn(page)
    root = f"{regressed.project.service.url}/projects/{regressed.project.name}"
    for path in ("", "/runs", "/alerts", "/compare?base_impl=torch", "/jobs", "/rules", None):
        assert page.evaluate("document.documentElement.scrollWidth") == 375, page.url
        if path is not None:
            page.goto(root + path)


def test_a_report_draws_from_disk(page, marked_up, tmp_path):
    file = tmp_path / "report.html"
    file.write_text(report_html(Run.model_validate(marked_up.runs[-1])), encoding="utf-8")
    page.goto(file.as_uri())
    drawn(page)
    expect(page.locator(".bars .point").first).to_be_visible()
    page.get_by_role("link", name="Open case").first.click()
    expect(page.locator(":target")).to_contain_text(marked_up.name)
    assert page.locator("#planted").count() == 0
