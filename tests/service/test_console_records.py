"""A record that was altered says so all over the console, and the rest of it still opens."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from orchestrator import Records
from tests.journal.test_record import tamper
from tests.service import test_console
from tests.service.test_api import PAY, SUM, submit
from tests.service.test_console import button, expect_status, link, open_run

browser, page = test_console.browser, test_console.page


def test_a_run_without_its_last_message_is_listed_as_altered(page, serve, model):
    model()
    server = serve()
    ids = [submit(server.http, SUM)["run_id"] for _ in range(26)]
    tamper(f"DELETE FROM orchestrator_messages WHERE kind = 'result' AND run_id = '{ids[-1]}'")
    page.goto(f"{server.url}/#/runs")
    expect(page.locator("table.runs .badge")).to_have_text(["Altered", *["Completed"] * 24])
    expect(link(page, "Older →")).to_be_visible()
    page.locator("table.runs a").first.click()
    expect_status(page, "Altered")
    expect(page.get_by_role("alert").filter(has_text="cut short")).to_be_visible()


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE orchestrator_payloads SET body = replace(body, '\"{}\"', '\"alice\"')",
        "DELETE FROM orchestrator_payloads",
    ],
)
def test_a_changed_answer_shows_on_every_tab_and_in_the_export(page, serve, model, cli, change):
    model()
    server = serve()
    run = submit(server.http, PAY)
    server.http.post(f"/v1/inbox/{run['pending'][0]['id']}/approve?wait=60").raise_for_status()
    (answer,) = Records().messages(run["run_id"], kind="answer")
    tamper(f"{change.format(answer.payload.by)} WHERE seq = {answer.seq}")
    for tab in ("", "timeline", "messages"):
        page.goto("about:blank")
        page.goto(f"{server.url}/#/runs/{run['run_id']}/{tab}")
        expect_status(page, "Altered")
        expect(page.get_by_role("alert").filter(has_text=f"message {answer.seq} (answer")).to_be_visible()
    page.locator(".message").nth(answer.seq - 1).click()
    expect(page.get_by_role("dialog")).to_contain_text('"hash":')
    expect(page.get_by_text("erased")).to_have_count(0)
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        button(page, "Export").click()
    exported = Path(download.value.path())
    assert f"message {answer.seq}" in json.loads(exported.read_text().splitlines()[0])["altered"]
    assert cli("verify", exported).status == 1


def test_the_rest_opens_around_an_unreadable_message(page, serve, model):
    model()
    server = serve()
    run_id = submit(server.http, SUM)["run_id"]
    tamper("UPDATE orchestrator_payloads SET body = '{' WHERE seq = 2")
    page.goto(f"{server.url}/#/runs/{run_id}/messages")
    expect_status(page, "Altered")
    expect(page.locator(".message")).to_have_count(Records().record(run_id).length)
    page.locator(".message").nth(1).click()
    expect(page.get_by_role("dialog")).to_contain_text("missing or can't be read")


def test_a_run_that_an_unknown_key_signed_says_so(page, serve, model, monkeypatch, tmp_path):
    model()
    server = serve()
    monkeypatch.setenv("ORCHESTRATOR_SIGNING_DIR", str(tmp_path / ".state/other"))
    submit(serve().http, SUM)
    page.goto(f"{server.url}/#/runs")
    expect(page.locator("table.runs .badge")).to_have_text(["Completed", "Unknown key"])
    page.locator("table.runs a").click()
    expect_status(page, ["Completed", "Unknown key"])
    expect(page.get_by_text("Verified")).to_have_count(0)


def test_an_erasure_does_not_lengthen_a_run(page, serve, model):
    model()
    run = open_run(page, serve(), SUM)
    time = page.locator("dt:text-is('Time') + dd")
    took = time.inner_text()
    Records().erase(run["run_id"])
    page.reload()
    expect(page.get_by_role("heading", name="An erased run")).to_be_visible()
    expect(time).to_have_text(took)
    expect(page.get_by_text("Verified")).to_be_visible()
