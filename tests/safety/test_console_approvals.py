"""The console's approval cards show every character."""

from playwright.sync_api import expect

from tests.script import direct, plan
from tests.service.test_api import submit
from tests.service.test_console import browser, page  # noqa: F401


def test_a_card_reveals_what_cannot_be_seen(page, serve, model):  # noqa: F811
    model()
    server = serve()
    submit(
        server.http, {"request": "Pay", "plan": plan(direct("t1", "pay", to="a\u200b\u200f\u00ad\U000e0041\u3164n"))}
    )
    page.goto(f"{server.url}/#/inbox")
    card = page.get_by_role("article", name="Approval")
    expect(card.locator("pre")).to_contain_text("aU+200BU+200FU+00ADU+E0041U+3164n")
    expect(card.locator("header")).to_contain_text("pay · task t1 · run")
