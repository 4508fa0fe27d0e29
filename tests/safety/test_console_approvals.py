"""The console's approval cards show every character."""

import re

from playwright.sync_api import expect

from tests import serving
from tests.script import direct, plan
from tests.service.test_api import submit
from tests.service.test_console import browser, button, page, region  # noqa: F401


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


def test_a_card_marks_origins_takes_an_edit_and_several_are_approved_together(page, serve, model, tmp_path):  # noqa: F811
    model(plan(*(direct(name, "pay", to=name) for name in ("ann", "bob", "cy", "mallory"))))
    server = serve()
    run = submit(server.http, {"request": "Pay ann, bob and cy"})
    page.goto(f"{server.url}/#/runs/{run['run_id']}")
    card = page.get_by_role("article", name="Approval").filter(has_text="mallory")
    expect(card).to_contain_text("to Check it: from nowhere")
    button(page, "Approve several…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("checkbox")).to_have_count(3)
    button(dialog, "Approve those that are ticked").click()
    card.get_by_text("Edit the params").click()
    for text, problem in (("{", "not valid JSON"), ('{"to": "dee", "amount": "x"}', "stays open")):
        card.get_by_label("Params, as JSON").fill(text)
        button(card, "Approve").click()
        expect(card.get_by_role("alert")).to_contain_text(problem)
    card.get_by_label("Params, as JSON").fill('{"to": "dee", "amount": 9007199254740993}')
    button(card, "Approve").click()
    expect(card).to_contain_text(re.compile("Approved by .+, as edited"))
    expect(region(page, "Answer")).to_contain_text("Made: pay (to dee, amount 9007199254740993)")
    assert sorted(serving.calls(tmp_path)) == ["pay ann", "pay bob", "pay cy", "pay dee"]
