"""The console from day to day: what it keeps, what it forgets, and what it says of a decision."""

import re
import textwrap

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from orchestrator import Records
from tests import serving
from tests.processes import wait_for
from tests.script import call, direct, finish, plan, task, text_of
from tests.service.test_access import KEYS
from tests.service.test_api import HELD, PAY, SUM, submit
from tests.service.test_console import (  # noqa: F401
    ask,
    browser,
    button,
    choose,
    expect_status,
    link,
    open_run,
    page,
    region,
    sign_in,
)

# ruff: noqa: F811
LONG_NAME = "accounts_payable_reconciliation_specialist"
WHICH = {"Think": [call("clarify", question="Which order?"), finish("Noted.")]}
WIRE = """
    @capability(effect="write", approval=False)
    def wire(to: str) -> str:
        '''Wire money.'''
        raise ConnectionError("The line went dead.")
"""
SLOW = """
    @capability(effect="write", approval=False)
    def slow() -> str:
        '''Take a while.'''
        note("begun")
        while not Path(__file__).with_name("go").exists():
            time.sleep(0.1)
        return "done"
"""
WIRING = {"request": "Wire it", "plan": plan(direct("t1", "wire", to="ann"))}


@pytest.fixture
def team(serve, monkeypatch):
    for name in ("ANN", "BOB", "BOSS", "AUDITOR"):
        monkeypatch.setenv(name, f"key-of-{name}")
    return lambda: serve(settings=KEYS)


@pytest.fixture
def tools(monkeypatch):
    """Adds to the served project's module."""
    return lambda code: monkeypatch.setattr(serving, "TOOLS", serving.TOOLS + code)


def specialist(write, name, capabilities):
    """Returns the setting that loads it."""
    write(f"specialists/{name}.md", f"---\ndescription: Does the books.\ncapabilities: {capabilities}\n---\nBe exact.")
    return 'specialists = ["specialists"]\n'


def attach(page, name, content=b"n\n1\n"):
    page.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def follow_up(page, text):
    page.get_by_label("Follow-up").fill(text)
    button(page, "Follow up").click()
    expect(page.locator("h1")).to_have_text(text)
    expect_status(page, "Completed")


def group(page, name):
    return page.get_by_role("group", name=name, exact=True)


def stored(page):
    return page.evaluate("JSON.stringify([{...sessionStorage}, {...localStorage}, location.href, document.title])")


def test_all_of_a_specialists_capabilities_are_listed_with_approvals_first(page, serve, model, write, tools):
    model()
    one = "@capability(effect='{1}')\ndef books_{0:02}() -> str:\n    '''Keep the books.'''\n    return ''\n"
    tools(textwrap.indent("".join(one.format(n, "write" if n == 55 else "read") for n in range(56)), "    "))
    server = serve(settings=specialist(write, "clerk", ["books_*"]))
    page.goto(f"{server.url}/#/specialists")
    listed = page.get_by_role("article").filter(has_text="clerk").locator("summary")
    expect(listed).to_have_count(56)
    expect(listed.first).to_have_text(re.compile("books_55.*needs approval"))
    listed.last.click()
    expect(page.get_by_text("Keep the books.")).to_be_visible()


def test_a_capability_that_needs_a_file_is_listed(page, serve, model, write):
    model()
    server = serve(settings=specialist(write, "clerk", ["sql", "pay"]))
    page.goto(f"{server.url}/#/specialists")
    listed = page.get_by_role("article").filter(has_text="clerk").locator("summary")
    expect(listed).to_have_text([re.compile("pay.*needs approval$"), re.compile("sql.*with an attached file")])


@pytest.mark.parametrize("how", ["revoked", "signed out", "signed out in another tab"])
def test_nothing_stays_for_the_next_person(page, serve, model, monkeypatch, tmp_path, how):
    model(goals=WHICH)
    monkeypatch.setenv("ORCHESTRATOR_API_KEY", "first")
    server = serve()
    run = submit(server.client("first"), {"request": "Think of zebras", "specialist": "assistant"})
    page.goto(server.url)
    sign_in(page, "first")
    page.get_by_label("Request", exact=True).fill("A zebra draft")
    attach(page, "zebra.csv")
    link(page, "Think of zebras").click()
    page.get_by_label("Your answer").fill("The zebra's")
    link(page, "Messages").click()
    page.get_by_label("Text").fill("zebra")
    assert "zebra" in stored(page)
    if how == "signed out":
        button(page, "Sign out").click()
    else:
        page.locator(".message").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("Think of zebras")
    if how == "revoked":
        server.kill()
        monkeypatch.setenv("ORCHESTRATOR_API_KEY", "second")
        with serving.Server(tmp_path, port=server.url.rpartition(":")[2]):
            expect(page.get_by_role("alert")).to_contain_text("does not know that key")
            expect_a_fresh_start(page, "second", run)
        return
    if how == "signed out in another tab":
        other = page.context.new_page()
        other.goto(server.url)
        sign_in(other, "first")
        button(other, "Sign out").click()
    expect_a_fresh_start(page, "first", run)


def expect_a_fresh_start(page, key, run):
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert "zebra" not in (page.content() + stored(page)).lower()
    sign_in(page, key)
    expect(page.get_by_label("Your answer")).to_have_value("")
    expect(page).to_have_title(f"Run {run['run_id']} · Orchestrator")
    link(page, "Ask").click()
    expect(page.get_by_label("Request", exact=True)).to_have_value("")
    expect(page.get_by_label("Attached files")).to_be_hidden()


def test_what_became_of_a_side_effect_is_plain_in_the_run_and_the_list(page, serve, model, tools):
    model(goals={"Refund": [call("pay", to="ann"), finish("I have refunded her.")]})
    tools(WIRE)
    server = serve()
    submit(server.http, {"request": "Tell", "plan": plan(direct("t1", "notify", to="bob"))})
    submit(server.http, WIRING)
    open_run(page, server, {"request": "Refund ann", "specialist": "assistant"})
    button(page, "Deny").click()
    expect_status(page, "Failed")
    expect(group(page, "Actions")).to_contain_text("1 denied")
    link(page, "Runs").click()
    expect(page.locator("td.outcomes")).to_have_text(["1 denied", "1 unknown", "1 made"])
    choose(page, "Status", "failed")
    page.reload()
    expect(page.locator("tbody a")).to_have_text(["Refund ann"])


def test_a_card_that_is_settled_elsewhere_says_how(page, team, model):
    model()
    server = team()
    runs = [submit(server.client("key-of-BOB"), PAY | {"request": f"Pay {n}"}) for n in range(4)]
    page.goto(f"{server.url}/#/inbox")
    sign_in(page, "key-of-AUDITOR")
    outcomes = page.locator(".question .outcome")
    expect(outcomes).to_have_count(4)
    boss, asked = server.client("key-of-BOSS"), [run["pending"][0]["id"] for run in runs]
    boss.post(f"/v1/inbox/{asked[0]}/approve", json={"params": {"to": "bob"}})
    boss.post(f"/v1/inbox/{asked[1]}/deny")
    boss.post(f"/v1/runs/{runs[2]['run_id']}/cancel")
    expect(outcomes).to_have_text(["Approved by boss, as edited", "Denied by boss", "Cancelled by boss", "Waiting"])


def test_a_card_that_expires_says_so(page, serve, model):
    model()
    server = serve(settings="limits.question_seconds = 0.5")
    run = submit(server.http, PAY)
    wait_for(lambda: server.http.get(f"/v1/runs/{run['run_id']}").json()["status"] == "failed")
    # The page first sees the run as it was, so that the test races no clock.
    page.route(f"**/v1/runs/{run['run_id']}", lambda route: route.fulfill(json=run), times=1)
    page.goto(f"{server.url}/#/runs/{run['run_id']}")
    expect(page.locator(".question .outcome")).to_have_text("Expired")


@pytest.mark.parametrize(("verb", "said"), [("approve", "Approved by boss"), ("deny", "Denied by boss")])
def test_a_lost_reply_and_a_lost_race_leave_no_error(page, team, model, tmp_path, verb, said):
    model()
    server = team()
    question = submit(server.client("key-of-BOB"), PAY)["pending"][0]["id"]

    def interfere(route):
        if verb == "approve":
            route.fetch()
            route.abort()
        else:
            server.client("key-of-BOSS").post(f"/v1/inbox/{question}/deny")
            route.continue_()

    page.route("**/approve", interfere)
    page.goto(f"{server.url}/#/inbox")
    sign_in(page, "key-of-BOSS")
    button(page, "Approve").click()
    expect(page.locator(".question .outcome")).to_have_text(said)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    expect(page.locator(".question .problem")).to_have_text("")
    wait_for(lambda: Records().runs()[0].status in ("completed", "failed"))
    assert serving.calls(tmp_path) == ["pay ann"] * (verb == "approve")


def test_like_questions_show_their_requests_and_keep_what_was_typed(page, serve, model, tmp_path):
    model(goals=WHICH)
    server = serve()
    for request in ("Think of ann's refund", "Think of bob's parcel"):
        submit(server.http, {"request": request, "specialist": "assistant"})
    submit(server.http, PAY)
    page.goto(f"{server.url}/#/inbox")
    cards = page.get_by_role("article")
    expect(cards.locator(".request")).to_have_text([re.compile(rf"{x} .*\d:\d\d") for x in ("refund", "parcel", "Pay")])
    cards.nth(1).get_by_label("Your answer").fill("Order 7")
    page.get_by_text("Edit the params").click()
    page.get_by_label("Params, as JSON").fill('{"to": "cy"}')
    cards.nth(1).get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("Think of bob's parcel")
    page.go_back()
    expect(cards.nth(1).get_by_label("Your answer")).to_have_value("Order 7")
    page.reload()
    expect(cards.nth(1).get_by_label("Your answer")).to_have_value("Order 7")
    expect(cards.first.get_by_label("Your answer")).to_have_value("")
    expect(page.get_by_label("Params, as JSON")).to_be_visible()
    button(page, "Approve").click()
    wait_for(lambda: serving.calls(tmp_path) == ["pay cy"])


def test_the_keyboard_settles_a_card_and_filters_the_list(page, serve, model):
    model()
    server = serve()
    submit(server.http, PAY)
    page.goto(f"{server.url}/#/inbox")

    def tab_to(control):
        expect(control).to_be_enabled()
        for _ in range(30):
            page.keyboard.press("Tab")
            if control.evaluate("(node) => node === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {control}")

    tab_to(button(page, "Deny"))
    page.keyboard.press("Enter")
    expect(page.locator("#said")).to_contain_text("Denied by")
    expect(page.get_by_role("article")).to_be_focused()
    tab_to(link(page, "Runs"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("combobox", name="Status"))
    page.keyboard.type("f")
    expect(page).to_have_url(re.compile("status=failed"))
    expect(page.locator("td.outcomes")).to_have_text("1 denied")


def test_an_unknown_outcome_and_a_repeat_name_only_their_buttons(page, serve, model, tools):
    model()
    tools(WIRE)
    server = serve()
    open_run(page, server, WIRING | {"conversation": "talk"})
    card = page.get_by_role("article")
    expect(card).to_contain_text("It is not known whether wire took effect")
    assert re.findall("“(.*?)”", card.inner_text()) == card.get_by_role("button").all_inner_texts()
    assert not re.search(r"\b(approve|deny|answer with|orchestrator \w+)\b", page.locator("main").inner_text(), re.I)
    page.get_by_label("Its result").fill("sent")
    button(page, "Use this result").click()
    expect_status(page, "Completed")
    open_run(page, server, WIRING | {"conversation": "talk"})
    expect(card).to_contain_text("Call wire once more?")
    assert not re.search(r"\b(approve|deny)\b", card.inner_text(), re.I)


def test_a_file_in_a_follow_up_is_added_to_the_earlier_ones(page, serve, model):
    both = plan(direct("t1", "sql", query="SELECT a.n + b.n FROM a, b"))
    model(handler=lambda body: both if "Both" in text_of(body) else SUM["plan"])
    page.goto(serve().url)
    attach(page, "a.csv", b"n\n400\n")
    ask(page, "First")
    expect(page.locator(".composer")).to_contain_text("It keeps a.csv")
    attach(page, "b.csv", b"n\n21\n")
    follow_up(page, "Both")
    expect(region(page, "Answer")).to_contain_text("421")
    expect(group(page, "Files").locator(".file")).to_have_text(["a.csv", "b.csv"])


def test_a_follow_up_goes_on_from_the_turn_on_screen(page, serve, model):
    endpoint = model(handler=lambda _: SUM["plan"])
    page.goto(serve().url)
    ask(page, "About zebras")
    expect_status(page, "Completed")
    attach(page, "herons.csv")
    follow_up(page, "About herons")
    page.go_back()
    expect(page.locator(".composer")).to_contain_text("leaves out the later ones")
    for request in ("About otters", "And then?"):
        follow_up(page, request)
        told = text_of(endpoint.requests[-1])
        assert [word in told for word in (request, "zebras", "otters", "herons")] == [True, True, True, False]


def test_a_search_says_how_far_it_reads(page, serve, model):
    model()
    server = serve()
    submit(server.http, SUM | {"request": f"{'x' * 493} heron zebra"})
    page.goto(f"{server.url}/#/runs?search=heron")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Search").fill("zebra")
    expect(page.get_by_text("A search reads the first 500 characters of each request")).to_be_visible()


def test_the_page_and_filters_of_messages_outlast_a_reload_and_another_tab(page, serve, model):
    model()
    sums = plan(*(direct(f"t{n}", "calculate", expression=f"{n} + 1000") for n in range(110)))
    open_run(page, serve(), {"request": "Add", "plan": sums}, "messages")
    page.get_by_label("Text").fill("t")
    expect(page.locator(".range")).to_have_text(re.compile(r"of [3-9]\d\d"))
    for _ in range(2):
        button(page, "Next").click()
    page.reload()
    expect(page.locator(".range")).to_contain_text("201–300")
    link(page, "Answer").click()
    expect(region(page, "Answer")).to_be_visible()
    page.reload()
    link(page, "Messages").click()
    expect(page.locator(".range")).to_contain_text("201–300")
    expect(page.get_by_label("Text")).to_have_value("t")


def test_a_draft_outlasts_a_reload_and_goes_when_it_is_sent(page, serve, model):
    model(goals={"Greet": [finish("Hi.")]})
    page.goto(serve().url)
    page.get_by_label("Request", exact=True).fill("Greet ann")
    page.get_by_label("Conversation").fill("talk")
    choose(page, "Specialist", "assistant")
    attach(page, "a.csv")
    page.reload()
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("Attach again, or remove: a.csv")
    button(page, "Remove a.csv").click()
    page.route("**/v1/runs", lambda route: (route.fetch(), route.abort()), times=1)
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    page.reload()
    button(page, "Run").click()
    page.get_by_label("Follow-up").fill("And bob")
    assert [(r.request, r.conversation, r.tasks[0].agent) for r in Records().runs()] == [
        ("Greet ann", "talk", "assistant")
    ]
    page.reload()
    expect(page.get_by_label("Follow-up")).to_have_value("And bob")
    link(page, "Ask").click()
    expect(page.get_by_label("Request", exact=True)).to_have_value("")


@pytest.mark.parametrize("state", ["Queued", "Running"])
def test_a_cancel_that_has_to_wait_says_so(page, serve, model, tools, tmp_path, state):
    model()
    tools(SLOW)
    server = serve(settings="service.concurrency = 1")
    open_run(
        page,
        server,
        {"request": "Write", "plan": plan(direct("t1", "slow"), direct("t2", "hold", "t1", until="no"))},
        wait=0,
    )
    wait_for(lambda: serving.calls(tmp_path))
    if state == "Queued":
        open_run(page, server, HELD, wait=0)
    expect_status(page, state)
    button(page, "Cancel run").click()
    button(page, "Cancel the run").click()
    expect(page.get_by_text("Cancelling")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Cancelling")).to_be_visible()
    if state == "Queued":
        server.http.post(f"/v1/runs/{Records().runs()[1].run_id}/cancel")
    (tmp_path / "go").touch()
    expect_status(page, "Cancelled")
    expect(page.get_by_text("Cancelling")).to_be_hidden()


def test_a_file_that_is_too_large_is_named_with_its_limit(page, serve, model):
    model()
    page.goto(serve(settings="service.body_megabytes = 4").url)
    attach(page, "big.csv", b"1" * (7 * 2**19))
    expect(page.get_by_role("alert")).to_have_text(
        "big.csv was not attached: it is 3.5 MB. A request's files can be 3 MB in all."
    )
    attach(page, "fits.csv", b"1" * (3 * 2**20))
    attach(page, "more.csv", b"1" * 2**20)
    expect(page.get_by_role("alert")).to_contain_text("more.csv was not attached: it is 1 MB, and the others are 3 MB")
    ask(page, "Count")
    expect(page.get_by_role("alert")).to_contain_text("With fits.csv (3 MB) the request is too large")


@pytest.fixture
def screens(page, serve, model, monkeypatch, write, tools, shop):
    """Shows each screen in turn, with something on it, and yields its name."""
    count = call("sql", query="SELECT status, COUNT(*) AS orders FROM orders GROUP BY 1")
    model(goals=WHICH | {"Count": [count, finish("4 were returned, 77 of them late.")]})
    tools(WIRE)
    monkeypatch.setenv("KEY", "secret")
    keys = 'service.keys.maria-from-finance = { key_env = "KEY", roles = ["submit", "approve", "audit"] }'
    server = serve("--files", shop, settings=specialist(write, LONG_NAME, ["sql", "pay"]) + keys)
    http = server.client("secret")
    steps = plan(
        task("t1", LONG_NAME, "Count the orders"),
        direct("t2", "notify", "t1", to="ann"),
        direct("t3", "sql", **count["params"]),
    )
    files = [{"name": "returns from the northern warehouse.csv", "text": "n\n1\n"}]
    done = submit(
        http, {"request": "How many orders were returned?", "plan": steps, "conversation": "talk", "files": files}
    )
    for body in (PAY, PAY, {"request": "Think of ann's refund", "specialist": "assistant"}):
        submit(http, body)
    waiting = submit(http, WIRING | {"conversation": "talk"})
    http.post(f"/v1/inbox/{submit(http, PAY)['pending'][0]['id']}/deny?wait=60")

    def show(place, drawn):
        page.evaluate("(place) => (location.hash = place)", f"#/{place}")
        expect(page.locator(drawn).first).to_be_visible()
        expect(page.locator("fieldset:disabled, .state[role=status]")).to_have_count(0)

    def dialog(opener, name):
        opener.click()
        expect(page.get_by_role("dialog")).to_be_visible()
        expect(page.locator("dialog .state")).to_have_count(0)
        yield name
        page.keyboard.press("Escape")

    def each():
        page.goto(server.url)
        expect(page.get_by_label("Key", exact=True)).to_be_visible()
        yield "sign in"
        sign_in(page, "secret")
        for place, drawn in {
            "": ".ask td",
            "inbox": ".question",
            "runs": "td",
            "specialists": ".cards",
            "no": ".state",
        }.items():
            show(place, drawn)
            yield place or "ask"
        show("inbox", ".question")
        yield from dialog(button(page, "Approve several…"), "approve several")
        show(f"runs/{waiting['run_id']}", ".run .question")
        yield "waiting"
        yield from dialog(button(page, "Cancel run"), "cancel")
        show(f"runs/{done['run_id']}", ".context p")
        button(page, "77 unsupported").click()
        yield "answer"
        yield from dialog(button(page, "Fork"), "fork")
        yield from dialog(page.locator(".node").first, "task")
        for tab in page.locator(".tabs a").all()[1:]:
            tab.click()
            expect(tab).to_have_attribute("aria-current", "page")
            expect(page.locator(".state[role=status]")).to_have_count(0)
            yield tab.inner_text().lower()
        link(page, "Messages").click()
        choose(page, "Kind", "reply")
        yield from dialog(page.locator(".message").first, "message")

    return each()


# The texts that are cut, or broken inside a word that would fit on a line.
UNREADABLE = """() => {
  const cut = [...document.querySelectorAll(".agent, .me > *, .top a, .tabs a, .badge, .tag")]
    .filter((node) => node.scrollWidth > node.clientWidth + 1 && node.clientWidth);
  const broken = [...document.querySelectorAll(".top a, .top button, .tabs a, h2, .row > button")].filter((node) => {
    const text = [...node.childNodes].find((child) => child.nodeType === Node.TEXT_NODE);
    return node.checkVisibility() && [...(text?.data.matchAll(/\\b[A-Za-z]{2,12}\\b/g) ?? [])].some((word) => {
      const range = new Range();
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      return range.getClientRects().length > 1;
    });
  });
  const wide = document.documentElement.scrollWidth > innerWidth ? ["the page is too wide"] : [];
  return [...[...cut, ...broken].map((node) => node.textContent), ...wide];
}"""


@pytest.mark.parametrize(
    ("width", "text", "theme"), [(1280, 16, "light"), (360, 16, "dark"), (390, 28, "light"), (1280, 32, "dark")]
)
def test_every_screen_is_readable_and_axe_finds_nothing_serious(page, screens, width, text, theme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=theme)
    page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": text}})
    found = []
    for name in screens:
        found += [(name, each) for each in page.evaluate(UNREADABLE)]
        violations = Axe().run(page).response["violations"] if text == 16 else []
        serious = (each for each in violations if each["impact"] in ("serious", "critical"))
        found += [(name, each["id"], node["html"][:100]) for each in serious for node in each["nodes"]]
    assert found == []
    expect(page.locator("body")).to_have_css("font-size", f"{text * 15 / 16:g}px")
