"""The console's timeline, sequence diagram, tables and charts, in a real browser."""

import csv
import re
import time
import zipfile

from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from orchestrator import Records
from tests import serving
from tests.processes import wait_for
from tests.script import call, direct, finish, plan, task
from tests.service.test_api import HELD, PAY, SUM, submit
from tests.service.test_console import MARKUP, browser, button, choose, link, open_run, page, region, sign_in

__all__ = ["browser", "page"]


def row(page, name):
    return page.locator(".timeline li").filter(has=page.locator(".name", has_text=name))


def seconds(within, label):
    """The time in a label such as "waited {} for ann"."""
    pattern = re.compile(label.format(r"([\d.]+) (m?s)"))
    expect(within).to_contain_text(pattern)
    amount, unit = pattern.search(within.text_content()).groups()
    return float(amount) / (1000 if unit == "ms" else 1)


def near(shown, start, end):
    """A label is rounded to a tenth of a second."""
    return abs(shown - (end - start).total_seconds()) < 0.06


def first(run, **wanted):
    return Records().messages(run["run_id"], **wanted)[0]


def ended(server, run):
    wait_for(lambda: server.http.get(f"/v1/runs/{run['run_id']}").json()["status"] == "completed")


def download(page, name, path):
    with page.expect_download() as started:
        button(page, name).click()
    started.value.save_as(path)
    return path


def test_a_wait_is_the_persons_only_until_they_answer(page, serve, model, tmp_path):
    model()
    server = serve(settings="service.concurrency = 1")
    run = open_run(page, server, PAY, "timeline")
    expect(row(page, "t1").locator(".shares")).to_contain_text(re.compile(r"waited ([7-9]|\d\d)\.\d s for a person"))
    held = submit(server.http, HELD, wait=0)
    wait_for(lambda: Records().messages(held["run_id"], kind="call"))
    button(page, "Approve").click()
    time.sleep(2)
    (tmp_path / "go").touch()
    ended(server, run)
    asked, answered = first(run, kind="question"), first(run, kind="answer")
    shares = row(page, "t1").locator(".shares")
    assert near(seconds(shares, "queued {} for the server"), answered.payload.at, answered.time)
    assert near(seconds(shares, f"waited {{}} for {answered.payload.by}"), asked.time, answered.payload.at)
    expect(row(page, "t1").locator(".bar.is-wait")).to_have_attribute("title", re.compile(r"waited \d+\.\d s"))


def test_a_queue_is_not_planning(page, serve, model, tmp_path):
    model(SUM["plan"])
    server = serve(settings="service.concurrency = 1")
    submit(server.http, HELD, wait=0)
    run = open_run(page, server, {"request": "Add 2 and 3"}, "timeline", wait=0)
    expect(row(page, "Queue")).to_contain_text(re.compile(r"queued \d+\.\d s"))
    (tmp_path / "go").touch()
    expect(region(page, "Timeline")).to_contain_text("in all")
    expect(row(page, "Merging")).to_be_visible()
    request, begun = Records().messages(run["run_id"])[:2]
    assert near(seconds(row(page, "Queue"), "queued {}"), request.time, begun.time)
    assert near(seconds(row(page, "Planning").locator(".took"), "{}"), begun.time, first(run, kind="plan").time)


def test_a_replan_and_its_question_have_their_own_row(page, serve, model):
    def slowly(_):
        time.sleep(1)
        return SUM["plan"] | {"tasks": [direct("t2", "calculate", expression="2 + 3")]}

    model(plan(direct("t1", "calculate", expression="1 / 0")), {"question": "Which sum?", "tasks": []}, slowly)
    open_run(page, serve(), {"request": "Add"}, "timeline")
    expect(row(page, "Replanning 1")).to_contain_text("for a person")
    page.get_by_label("Your answer").fill("2 + 3")
    button(page, "Answer").click()
    names = ["Queue and start-up", "Planning", re.compile("t1"), "Replanning 1", re.compile("t2"), "Merging the answer"]
    expect(page.locator(".timeline .name")).to_have_text(names)
    assert seconds(row(page, "Replanning 1").locator(".shares"), "model {}") >= 1
    expect(page.locator(".timeline .bar.is-wait")).to_have_count(1)
    expect(row(page, "Replanning 1").locator(".bar.is-wait")).to_have_count(1)


def test_a_crash_is_not_the_capabilitys_time(page, serve, model, tmp_path):
    model()
    server = serve()
    run = submit(server.http, HELD, wait=0)
    wait_for(lambda: Records().messages(run["run_id"], kind="call"))
    server.kill()
    time.sleep(1)
    (tmp_path / "go").touch()
    with serving.Server(tmp_path) as server:
        ended(server, run)
        page.goto(f"{server.url}/#/runs/{run['run_id']}/timeline")
        for name in ("Interrupted", "t1"):
            shown = seconds(row(page, name).locator(".shares"), "interrupted {}")
            assert near(shown, first(run, kind="call").time, first(run, kind="notice").time)
        assert server.http.get(f"/v1/runs/{run['run_id']}").json()["notices"] == []


def test_each_item_of_a_fan_out_has_a_row_and_a_filter(page, serve, model, tmp_path):
    model()
    for name in ("north", "west"):
        (tmp_path / name).touch()
    stock = direct("each", "hold", for_each=["north", "south", "west"], until="${item}") | {"goal": "Stock in ${item}"}
    open_run(page, serve(), {"request": "Stock", "plan": plan(stock)}, "timeline", wait=0)
    expect(page.locator(".item .badge")).to_have_text(["Completed", "Running", "Completed"])
    expect(row(page, "south")).to_contain_text(re.compile(r"hold \d+\.\d s"))
    (tmp_path / "south").touch()
    expect(page.locator(".item .badge")).to_have_text(["Completed"] * 3)
    expect(row(page, "Stock in ‹item›")).to_contain_text("3 items")
    choose(page, "Order", "longest")
    page.reload()
    expect(page.locator(".item .name").first).to_have_text("each[1] Stock in south")
    link(page, "each[1] Stock in south").click()
    expect(page.locator(".message code")).to_have_text(["each[1]"] * 4)


def test_an_erased_run_keeps_its_time(page, serve, model):
    model()
    server = serve()
    run = submit(server.http, SUM)
    start, end = first(run, kind="request").time, first(run, kind="result").time
    time.sleep(1)
    Records().erase(run["run_id"])
    page.goto(f"{server.url}/#/runs/{run['run_id']}/timeline")
    assert near(seconds(page.locator(".ruler strong"), "{} in all"), start, end)
    expect(row(page, "t1")).to_be_visible()
    link(page, "Answer").click()
    assert near(seconds(page.get_by_role("complementary"), "Time{}"), start, end)


def test_a_key_that_sees_no_planning_is_not_told_that_it_was_a_queue(page, serve, model, monkeypatch):
    model(SUM["plan"])
    monkeypatch.setenv("ANN", "key-of-ANN")
    server = serve(settings='service.keys.ann = { key_env = "ANN", roles = ["submit"] }')
    run = submit(server.client("key-of-ANN"), {"request": "Add 2 and 3"})
    page.goto(f"{server.url}/#/runs/{run['run_id']}/timeline")
    sign_in(page, "key-of-ANN")
    expect(row(page, "Planning")).to_contain_text("queue and planner")
    expect(row(page, "Queue")).to_have_count(0)


def test_each_arrow_joins_its_parties_and_opens_its_json(page, serve, model):
    steps = [call("calculate", expression="2 + 3"), finish(f"5 {MARKUP}")]
    model(plan(task("t1", "calculator", "Add them"), direct("t2", "calculate", expression="1")), goals={"Add": steps})
    run = open_run(page, serve(), {"request": "Sum"}, "exchange")
    arrows, messages = page.locator(".arrow"), Records().messages(run["run_id"])
    expect(arrows.last).to_contain_text("aggregator to user: result")
    expect(arrows.filter(has_text="to model")).to_have_count(0)
    choose(page, "Show", "all")
    expect(arrows).to_have_count(len(messages))
    assert page.locator("main").locator("img, b").count() == 0
    boxes = "(nodes) => nodes.map((node) => [node.textContent, node.className, node.getBoundingClientRect().toJSON()])"
    lanes = {name: box["x"] + box["width"] / 2 for name, _, box in page.locator(".lanes .agent").evaluate_all(boxes)}
    for message, (_, way, box) in zip(messages, page.locator(".line").evaluate_all(boxes), strict=True):
        if message.sender != message.recipient:
            tail, head = (box["left"], box["right"]) if "right" in way else (box["right"], box["left"])
            assert abs(tail - lanes[message.sender]) < 2 and abs(head - lanes[message.recipient]) < 2

    choose(page, "Task", "t2")
    page.reload()
    own = [message for message in messages if message.task == "t2"]
    expect(arrows.locator(".seq")).to_have_text([str(message.seq) for message in own])
    arrows.first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(own[1].hash)
    page.keyboard.press("Escape")
    expect(arrows.nth(1)).to_be_focused()
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator(".exchange .scroller").evaluate("(node) => node.scrollWidth <= node.clientWidth")


def test_a_long_exchange_keeps_its_page(page, serve, model):
    model()
    sums = plan(*(direct(f"t{n}", "calculate", expression=f"{n} + 1") for n in range(40)))
    open_run(page, serve(), {"request": "Add", "plan": sums}, "exchange")
    expect(page.get_by_text("Arrows 1–100 of 163")).to_be_visible()
    button(page, "Next").click()
    page.reload()
    expect(page.get_by_text("Arrows 101–163 of 163")).to_be_visible()


def test_a_sorted_table_keeps_its_sources_and_its_chart_follows(page, serve, model, write):
    model()
    files = write("data/sales.csv", "city,total\nAachen,€90.00\nBonn,€1000.50\nCelle,-€5.00\n").parent
    total = "SELECT sum(total) FROM sales WHERE city = '${item}'"
    each = direct("each", "sql", for_each=["Aachen", "Bonn", "Celle"], query=total)
    open_run(page, serve("--files", files), {"request": "Spending", "plan": plan(each)})
    cities, bars = page.locator("td:first-child"), page.locator(".bars .label")
    for order in (["Celle", "Aachen", "Bonn"], ["Bonn", "Aachen", "Celle"]):
        button(page, "Total").press("Enter")
        expect(cities).to_have_text(order)
        expect(bars).to_have_text(order)
    expect(page.get_by_role("columnheader", name="Total")).to_have_attribute("aria-sort", "descending")
    page.locator("tbody .figure").first.click()
    expect(region(page, "Source")).to_contain_text("city = 'Bonn'")
    most, less, below = (bar.bounding_box() for bar in page.locator(".length").all())
    assert abs(less["width"] / most["width"] - 90 / 1000.5) < 0.005 and below["x"] < most["x"]
    button(page, "Total").click()
    expect(cities).to_have_text(["Aachen", "Bonn", "Celle"])


def test_dates_get_a_line_and_rows_that_suit_no_chart_get_none(page, serve, model, write):
    model()
    files = write("data/sales.csv", "id,day,city,n\n1,2024-01-01,A,5\n2,2024-01-02,A,7\n3,2024-01-05,B,6\n").parent
    columns = {"a": "day, n", "b": "city, n", "c": "day, city", "d": "day, id"}
    tasks = plan(*(direct(name, "sql", query=f"SELECT {some} FROM sales") for name, some in columns.items()))
    open_run(page, serve("--files", files), {"request": "Sales", "plan": tasks})
    expect(page.get_by_role("table")).to_have_count(4)
    expect(page.get_by_role("figure").get_by_role("img")).to_have_accessible_name(re.compile("Line chart of N by Day"))
    assert page.locator(".point").evaluate_all("(nodes) => nodes.map((n) => n.style.left)") == ["0%", "25%", "100%"]


def test_a_sort_and_a_download_take_all_rows_and_text_stays_text(page, serve, model, write, tmp_path):
    model()
    texts = ["=1+1", "+49 30", "-x", "@A1", "a;=1+1;", "00123", 'Köln "<&>", 1-2', "_x0041_"]
    names = texts + [f"name {n}" for n in range(len(texts), 450)]
    files = write("data/sales.csv", "name,total\n").parent
    with (files / "sales.csv").open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([name, n - 3.5] for n, name in enumerate(names))
    query = direct("t1", "sql", query='SELECT name, total AS "2024", 9007199254740993 AS code FROM sales')
    open_run(page, serve("--files", files), {"request": "All", "plan": plan(query)})
    expect(page.get_by_text(re.compile("200 of 450 rows"))).to_be_visible()
    button(page, "2024").click()
    button(page, "2024").click()
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(["name 449", "445.5", "9007199254740993"])
    button(page, "Show more rows").click()
    expect(page.locator("tbody tr")).to_have_count(400)
    button(page, "2024").click()

    book = download(page, "Download Excel", tmp_path / "rows.xlsx")
    assert zipfile.ZipFile(book).testzip() is None
    cells = CalamineWorkbook.from_path(book).get_sheet_by_index(0).to_python()
    assert cells == [["Name", "2024", "Code"], *([name, n - 3.5, "9007199254740993"] for n, name in enumerate(names))]
    with download(page, "Download CSV", tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        _, *rows = csv.reader(file)
    assert [cells[0] for cells in rows] == ["'=1+1", "'+49 30", "'-x", "'@A1", "a;'=1+1;", *names[5:]]
    assert rows[0][1:] == ["-3.5", "9007199254740993"]


def test_rows_that_the_server_left_out_are_written_as_it_would(page, serve, model, write):
    model()
    lines = "".join(f"{n},{'x' * 400},€{n % 2 * 1000}.10,2024-01-01\n" for n in range(120))
    files = write("data/sales.csv", f"n,note,total,day\n{lines}").parent
    query = (
        "SELECT note, sum(total) AS total, avg(total) / 3 AS third, day, NULL AS gap FROM sales GROUP BY n, note, day"
    )
    body = {"request": "All", "plan": plan(direct("t1", "sql", query=f"{query} ORDER BY n"))}
    assert "the rest is in the JSON result" in open_run(page, serve("--files", files), body)["answer"]
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(120)
    assert rows.all_text_contents() == rows.all_text_contents()[:2] * 60
