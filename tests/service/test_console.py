"""The web console, in a real browser, against a real server."""

import json
import os
import re
import shutil
import sqlite3
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from orchestrator import Records
from tests import serving
from tests.script import call, direct, finish, plan, task
from tests.service.test_access import KEYS
from tests.service.test_api import HELD, PAY, SUM, submit

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
COUNT = "SELECT COUNT(*) FROM orders WHERE status = 'returned'"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") == "1" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """An uncaught error, a CSP violation or a script's alert fails the test."""
    faults = []

    def logged(message):
        # The browser logs each refused request, which the console handles and the tests provoke.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(
            "addEventListener('securitypolicyviolation', (e) => console.error('CSP', e.violatedDirective))"
        )
        page = context.new_page()
        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
    assert faults == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def choose(page, name, option):
    page.get_by_role("combobox", name=name, exact=True).select_option(option)


def ask(page, request):
    page.get_by_label("Request", exact=True).fill(request)
    button(page, "Run").click()


def open_run(page, server, body, tab="", wait=60):
    run = submit(server.http, body, wait)
    page.goto(f"{server.url}/#/runs/{run['run_id']}/{tab}")
    return run


def expect_status(page, status):
    expect(page.locator(".run-head .badge")).to_have_text(status)


def sign_in(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def test_a_request_is_watched_approved_and_read(page, serve, model, tmp_path):
    model(plan(direct("t1", "hold", until="go"), direct("t2", "pay", "t1", to="ann", amount=2**53 + 1)))
    page.goto(serve().url)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    ask(page, "Wait, and then pay ann")
    statuses = region(page, "Task graph").locator(".node .badge")
    expect(statuses).to_have_text(["Running", "Pending"])
    (tmp_path / "go").touch()
    expect(statuses).to_have_text(["Completed", "Waiting"])

    approval = page.get_by_role("article")
    assert json.loads(approval.locator("pre").inner_text()) == {"to": "ann", "amount": 2**53 + 1}
    assert serving.calls(tmp_path) == []
    button(approval, "Approve").dblclick()
    expect(statuses).to_have_text(["Completed", "Completed"])
    expect_status(page, "Completed")
    expect(region(page, "Answer")).to_contain_text("paid ann")
    expect(page.get_by_text("Verified")).to_be_visible()
    assert serving.calls(tmp_path) == ["pay ann"]

    link(page, "Timeline").click()
    expect(region(page, "Timeline").get_by_role("link")).to_have_text([re.compile(x) for x in ("Plan", "t1", "t2")])
    expect(page.locator(".timeline .bar.is-wait")).to_have_count(1)
    link(page, "Messages").click()
    choose(page, "Kind", "reply")
    page.locator(".message").last.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("section", has_text="Prompt").first).to_contain_text("Wait, and then pay ann")
    expect(dialog.locator("section", has_text="Raw reply")).to_contain_text('"action": "hold"')
    dialog.get_by_text("JSON", exact=True).click()
    expect(dialog.get_by_text('"hash":')).to_be_visible()


def test_a_doubt_is_shown_with_its_part(page, serve, model, write):
    folder = write("data/fees.csv", "letters,fee\n12,3\n").parent
    query = call("sql", query="SELECT fee FROM fees") | {"final": True}
    model(handler=lambda body: query)
    server = serve("--files", folder, settings="[models.scripted]\nguided = true")
    open_run(page, server, {"request": "The fee for 12 letters?", "specialist": "analyst"})
    expect(region(page, "Answer")).to_contain_text("Unsupported: no call takes account of “12”")


def test_a_figure_shows_its_source_or_is_marked(page, serve, model, shop):
    goals = {
        "Count returns": [call("sql", query=COUNT), finish("4 were returned, 77 of them late.")],
        "Find the fee": [call("search_documents", query="restocking fee"), finish("It is 4.50 euros.")],
    }
    model(plan(task("t1", "analyst", "Count returns"), task("t2", "researcher", "Find the fee")), goals=goals)
    open_run(page, serve("--files", shop), {"request": "Returns and their fee"})
    answer, sources = region(page, "Answer"), region(page, "Source")
    button(answer, "4").click()
    expect(sources).to_contain_text(COUNT)
    button(answer, "77 unsupported").click()
    expect(sources).to_contain_text("77 is unsupported")
    button(answer, "77 unsupported").click()
    button(answer, "4.50").click()
    expect(sources).to_contain_text("The restocking fee is 4.50 euros")
    expect(sources.locator("mark")).to_have_text("4.50")
    sources.get_by_role("button", name="Open message").click()
    expect(page.get_by_role("dialog", name="observation")).to_contain_text("returns.md")


def test_markup_is_shown_as_text_wherever_it_comes_from(page, serve, model):
    name = "<img src=x onerror=alert(2)>.md"
    steps = [
        call("search_documents", query="zebra fee"),
        call("clarify", question=MARKUP),
        finish(f"{MARKUP} 73 euros"),
    ]
    model(plan(task("t1", "researcher", f"Look up {MARKUP}")), goals={"Look up": steps})
    page.goto(serve().url)

    def expect_text(where, text=MARKUP):
        expect(where).to_contain_text(text)
        assert page.locator("main, dialog").locator("img, b").count() == 0

    content = f"The zebra fee is 73 euros `{MARKUP}`".encode()
    page.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/markdown", "buffer": content})
    expect_text(page.get_by_label("Attached files"), name)
    page.get_by_label("Conversation").fill(MARKUP)
    ask(page, MARKUP)
    expect_text(page.get_by_role("article"))
    page.get_by_label("Your answer").fill(MARKUP)
    button(page, "Answer").click()
    expect_status(page, "Completed")
    for part in ("h1", ".node", ".value", "aside"):
        expect_text(page.locator(part))
    button(page, "73").click()
    expect_text(region(page, "Source"), name)
    expect_text(region(page, "Source"))
    link(page, "Timeline").click()
    expect_text(region(page, "Timeline"))
    link(page, "Messages").click()
    choose(page, "Kind", "reply")
    page.locator(".message", has_text="73 euros").click()
    expect_text(page.get_by_role("dialog").locator("section", has_text="Raw reply"))
    page.keyboard.press("Escape")
    link(page, "Runs").click()
    expect_text(page.get_by_role("table"))


def test_the_inbox_denies_and_answers(page, serve, model, tmp_path):
    model(goals={"Think": [call("clarify", question="Which year?"), finish("Noted.")]})
    server = serve()
    page.goto(f"{server.url}/#/inbox")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    paying = submit(server.http, {"request": "Pay", "plan": plan(direct("t1", "pay", to="ann\u202e"))})
    asking = submit(server.http, {"request": "Think", "specialist": "assistant"})
    expect(link(page, "Inbox 2")).to_be_visible()

    approval, question = (page.get_by_role("article", name=name) for name in ("Approval", "Question"))
    expect(approval.locator("pre")).to_contain_text("annU+202E")
    approval.get_by_label("Reason").fill("Not today")
    button(approval, "Deny").click()
    expect(approval).to_contain_text("Denied")
    question.get_by_label("Your answer").fill("The last one")
    button(question, "Answer").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    ended = [server.http.get(f"/v1/runs/{run['run_id']}?wait=60").json() for run in (paying, asking)]
    assert [run["status"] for run in ended] == ["failed", "completed"]
    assert ("Not today" in ended[0]["answer"], serving.calls(tmp_path)) == (True, [])
    assert [each.payload.value for each in Records().messages(asking["run_id"], kind="answer")] == ["The last one"]


def test_a_key_is_asked_for_and_its_roles_shape_the_page(page, serve, model, monkeypatch, tmp_path):
    model(PAY["plan"])
    for name in ("ANN", "BOB", "BOSS", "AUDITOR"):
        monkeypatch.setenv(name, f"key-of-{name}")
    server = serve(settings=KEYS)
    submit(server.client("key-of-BOB"), SUM)
    page.goto(server.url)
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("does not know that key")
    sign_in(page, "key-of-ANN")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    ask(page, "Pay ann")
    expect(page.get_by_role("article")).to_contain_text("needs the role “approve”")
    expect(button(page, "Approve").or_(button(page, "Export"))).to_have_count(0)
    link(page, "Messages").click()
    expect(page.locator(".message .tag")).to_have_text(["plan", "assignment", "question", "pause"])

    button(page, "Sign out").click()
    sign_in(page, "key-of-BOSS")
    button(page, "Approve").click()
    expect_status(page, "Completed")
    assert serving.calls(tmp_path) == ["pay ann"]
    link(page, "Ask").click()
    expect(page.get_by_text("This key can't start runs")).to_be_visible()


def test_a_submitter_sees_its_run_leave_the_queue(page, serve, model, monkeypatch, tmp_path):
    planned = threading.Event()
    model(lambda _: planned.wait(120) and SUM["plan"])
    monkeypatch.setenv("ANN", "key-of-ANN")
    server = serve(settings='[service]\nconcurrency = 1\nkeys.ann = { key_env = "ANN", roles = ["submit"] }')
    submit(server.client("key-of-ANN"), HELD, wait=0)
    page.goto(server.url)
    sign_in(page, "key-of-ANN")
    ask(page, "Add 2 and 3")
    expect(region(page, "Task graph")).to_contain_text("Waiting for its turn")
    (tmp_path / "go").touch()
    expect(region(page, "Task graph")).to_contain_text("Planning")
    planned.set()
    expect_status(page, "Completed")


def test_a_chosen_specialist_answers_and_is_followed_up(page, serve, model):
    endpoint = model(plan(task("t1", "assistant", "Go on")), goals={"Greet": [finish("Hi.")], "Go": [finish("Bye.")]})
    page.goto(f"{serve().url}/#/specialists")
    expect(page.get_by_role("article").filter(has_text="analyst").first).to_contain_text("sql")
    link(page, "Ask").click()
    choose(page, "Specialist", "assistant")
    ask(page, "Greet the zebra")
    expect(region(page, "Answer")).to_contain_text("Hi.")
    assert len(endpoint.requests) == 1
    page.get_by_label("Follow-up").fill("And then?")
    button(page, "Follow up").click()
    expect(region(page, "Answer")).to_contain_text("Bye.")
    assert any("Greet the zebra" in str(body) and "And then?" in str(body) for body in endpoint.requests)


def test_runs_are_searched_and_show_tokens_and_cost(page, serve, model):
    model(goals={"Greet": [finish("Hi.")]})
    server = serve(settings="models.scripted = { input_price = 1000, output_price = 2000 }")
    submit(server.http, {"request": "Greet the zebra", "specialist": "assistant"})
    for _ in range(25):
        submit(server.http, SUM)
    page.goto(f"{server.url}/#/runs")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(25)
    link(page, "Older →").click()
    expect(rows).to_contain_text(["Greet the zebra"])
    link(page, "← Newest").click()
    expect(rows).to_have_count(25)
    page.get_by_label("Search").fill("zebra")
    expect(rows.locator("[data-unit]")).to_have_text(["120", "0.14"])
    choose(page, "Status", "failed")
    expect(page.get_by_text("No run matches")).to_be_visible()


def test_a_long_run_is_paged_and_filtered(page, serve, model):
    model()
    server = serve()
    sums = plan(*(direct(f"t{n}", "calculate", expression=f"{n} + 1000") for n in range(40)))
    run = open_run(page, server, {"request": "Add", "plan": sums}, "messages")
    total = len(Records().messages(run["run_id"]))
    expect(page.get_by_text(f"1–100 of {total}")).to_be_visible()
    button(page, "Last").click()
    expect(page.locator(".message .seq").last).to_have_text(str(total))
    choose(page, "Task", "t7")
    choose(page, "Kind", "call")
    page.reload()
    expect(page.locator(".message")).to_have_text([re.compile(r"7 \+ 1000")])
    page.get_by_label("Text").fill("zebra")
    expect(page.get_by_text("No message matches")).to_be_visible()


def test_a_run_is_cancelled_exported_and_forked(page, serve, model, tmp_path):
    model()
    run = open_run(page, serve(), PAY)
    button(page, "Cancel run").click()
    button(page, "Cancel the run").click()
    expect_status(page, "Cancelled")
    with page.expect_download() as download:
        button(page, "Export").click()
    download.value.save_as(tmp_path / "run.jsonl")
    Records().verify(tmp_path / "run.jsonl")
    button(page, "Fork").click()
    button(page, "Start the fork").click()
    expect(link(page, run["run_id"])).to_be_visible()
    expect_status(page, "Waiting")


@pytest.mark.sqlite
def test_an_altered_record_and_an_erased_one_say_so(page, serve, model, tmp_path):
    model()
    server = serve()
    erased = submit(server.http, SUM)["run_id"]
    Records().erase(erased)
    page.goto(f"{server.url}/#/runs/{erased}/messages")
    page.locator(".message").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Its payload was erased")

    open_run(page, server, SUM)
    expect(page.get_by_text("Verified")).to_be_visible()
    database = sqlite3.connect(tmp_path / ".state/journal.db", isolation_level=None)
    database.execute("UPDATE orchestrator_messages SET sender = 'x' WHERE seq = 2")
    database.close()
    button(page, "Verify").click()
    expect(page.get_by_role("complementary")).to_contain_text(re.compile("Altered.*message 2"))


def test_the_page_outlasts_a_restart_of_the_server(page, serve, model, tmp_path):
    model()
    server = serve()
    page.goto(f"{server.url}/#/runs/none")
    expect(page.get_by_role("alert")).to_contain_text("Not found")
    open_run(page, server, HELD, wait=0)
    expect(page.locator(".node .badge")).to_have_text("Running")
    server.kill()
    expect(page.get_by_text("The server can't be reached")).to_be_visible()
    (tmp_path / "go").touch()
    with serving.Server(tmp_path, port=server.url.rpartition(":")[2]):
        expect(region(page, "Answer")).to_contain_text("released")
        expect(page.get_by_text("The server can't be reached")).to_be_hidden()


def test_a_submission_whose_reply_is_lost_starts_one_run(page, serve, model):
    model(SUM["plan"])
    server = serve()
    page.goto(server.url)
    page.route("**/v1/runs", lambda route: (route.fetch(), route.abort()), times=1)
    ask(page, "Add 2 and 3")
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    button(page, "Run").click()
    expect_status(page, "Completed")
    assert len(Records().runs()) == 1


def test_the_keyboard_is_enough(page, serve, model):
    model(PAY["plan"])
    page.goto(serve().url)

    def tab_to(control):
        expect(control).to_be_enabled()
        for _ in range(40):
            page.keyboard.press("Tab")
            if control.evaluate("(node) => node === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {control}")

    tab_to(page.get_by_label("Request", exact=True))
    page.keyboard.type("Pay ann")
    page.keyboard.press("Control+Enter")
    tab_to(button(page, "Approve"))
    page.keyboard.press("Enter")
    expect_status(page, "Completed")
    tab_to(page.locator(".node"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("paid ann")
    page.keyboard.press("Escape")
    expect(page.locator(".node")).to_be_focused()


def test_every_view_fits_a_phone_and_the_theme_is_kept(page, serve, model):
    model()
    server = serve()
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    steps = plan(direct("t1", "calculate", expression="2 + 3"), direct("t2", "pay", "t1", to="a" * 300))
    run = f"runs/{submit(server.http, {'request': 'x' * 300, 'plan': steps})['run_id']}"
    views = {"": "td", "runs": "td", "inbox": ".question", "specialists": ".cards", run: ".node"}
    for place, drawn in (views | {f"{run}/timeline": ".track", f"{run}/messages": ".message"}).items():
        page.goto("about:blank")
        page.goto(f"{server.url}/#/{place}")
        expect(page.locator(drawn).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, place
    link(page, "Answer").click()
    expect(page.locator(".node").last).to_be_visible()
    assert page.locator(".graph .scroller").evaluate("(node) => node.scrollWidth <= node.clientWidth")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    button(page, "Dark theme").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")


def test_the_answer_has_the_same_parts_and_a_branch_not_taken_is_no_failure(page, serve, model, write):
    model()
    files = write("data/sales.csv", "city,total\nKöln,€2000.10\nKöln,€664.30\nA | B,€5.00\n").parent
    total = "SELECT sum(total) FROM sales WHERE city = '${item.city}'"
    tasks = plan(
        direct("cities", "sql", query="SELECT DISTINCT city FROM sales ORDER BY 1") | {"asked": "", "goal": "Cities"},
        direct("each", "sql", for_each="${cities}", query=total) | {"asked": "What did each city spend?"},
        direct("count", "sql", query="SELECT count(*) FROM sales") | {"asked": "How many sales?"},
        direct("pay", "pay", to="ann") | {"when": "${count} > 5", "goal": "Pay the bonus"},
    )
    open_run(page, serve("--files", files), {"request": "Spending, and a bonus if it is due", "plan": tasks})
    answer, graph = region(page, "Answer"), region(page, "Task graph")
    expect(answer.locator("h3")).to_have_text(["What did each city spend?", "How many sales?"])
    expect(answer.locator("th, td")).to_have_text(["City", "Total", "A | B", "€5.00", "Köln", "€2664.40"])
    button(answer, "2664.40").click()
    expect(region(page, "Source")).to_contain_text("city = 'Köln'")
    expect(graph).to_contain_text("3 of 3 completed, 1 not taken")
    expect(graph.locator(".node", has_text="Not taken")).to_contain_text("if count > 5")
    link(page, "Timeline").click()
    expect(region(page, "Timeline").locator("li", has_text="Not taken")).to_contain_text("if count > 5")


def test_a_run_that_was_stored_without_parts_still_shows_its_figures(page, serve, model, shop):
    def without_parts(route):
        route.fulfill(json=route.fetch().json() | {"parts": None})

    model()
    page.route(re.compile(r"/v1/runs/\w+$"), without_parts)
    open_run(page, serve("--files", shop), {"request": "Returns", "plan": plan(direct("a", "sql", query=COUNT))})
    button(region(page, "Answer"), "4").click()
    expect(region(page, "Source")).to_contain_text(COUNT)
