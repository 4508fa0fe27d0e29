"""The answer is what a colleague would send, and no value can forge a line of it."""

import csv
import json

import pytest
from markdown_it import MarkdownIt

from orchestrator import CapabilityError, Orchestrator, capability
from orchestrator.display.markdown import inert_answer
from tests.script import call, direct, finish, plan, task, text_of

SALES = """\
order_id,city,total,units,margin,weight,day
1,Köln,"€2,000.10",2,12.5%,3 kg,2026-03-01
2,北京,€664.30,1,10%,4 kg,2026-03-02
3,Köln,€-5.00,1,,4 kg,2026-04-01
"""
DAYS = {1: 9, 2: 0}
MARKDOWN = MarkdownIt("commonmark").enable("table")


@pytest.fixture
async def desk(model, write):
    @capability
    def shipment(order_id: int) -> dict:
        if order_id not in DAYS:
            raise CapabilityError(f"No shipment for order {order_id}.")
        return {"order_id": order_id, "days_late": DAYS[order_id]}

    @capability
    def archive(order_id: int) -> dict:
        return {"order_id": order_id, "days_late": 30}

    @capability(effect="write")
    def refund(order_id: int) -> str:
        return f"Refunded order {order_id}."

    @capability
    def echo(value: object) -> object:
        return value

    model()
    files = write("data/sales.csv", SALES).parent
    async with Orchestrator(files, capabilities=[shipment, archive, refund, echo]) as orchestrator:
        yield orchestrator
        for run in orchestrator.records.runs():
            assert (await orchestrator.replay(run.run_id)).divergence is None


def asks(question, entry, **more):
    return entry | {"asked": question} | more


def sql(id, query):
    return direct(id, "sql", query=query)


async def answer(desk, *tasks):
    return (await desk.run("Go", plan=plan(*tasks))).answer


ORDERS = asks("", sql("orders", "SELECT city, order_id FROM sales"))
EACH = direct("each", "shipment", for_each="${orders}", order_id="${item.order_id}")
LOOK = asks("", direct("look", "shipment", order_id=1), goal="The shipment")


async def test_each_part_stands_under_its_question_and_cites_what_fed_it(desk):
    count = asks("", sql("count", "SELECT count(*) FROM sales"))
    double = asks("两倍是多少？", direct("double", "calculate", expression="${count} + ${count}"), goal="请用中文回答")
    unused = asks("", sql("top", "SELECT max(units) FROM sales"), goal="Most units")
    assert await answer(desk, count, double, unused) == (
        "两倍是多少？ 6 [calculate, sales.csv]\n\nMost units: 2 [sales.csv]"
    )


async def test_a_plan_without_questions_shows_every_goal(desk):
    count = sql("count", "SELECT count(*) FROM sales") | {"goal": "Orders"}
    double = direct("double", "calculate", expression="${count} + ${count}") | {"goal": "Twice that?"}
    assert await answer(desk, count, double) == "Orders: 3 [sales.csv]\n\nTwice that? 6 [calculate]"


async def test_rows_are_a_table_in_the_sources_formats(desk):
    query = (
        "SELECT city, sum(total), count(*), avg(margin), max(weight) FROM sales WHERE total > 0 GROUP BY 1 ORDER BY 1"
    )
    run = await desk.run("Go", plan=plan(sql("a", query)))
    assert run.answer.splitlines() == [
        "| City | Total    | Count | Average of margin | Highest of weight |",
        "| ---- | -------- | ----- | ----------------- | ----------------- |",
        "| Köln | €2000.10 | 1     | 12.5%             | 3 kg              |",
        "| 北京 | €664.30  | 1     | 10%               | 4 kg              |",
        "",
        "[sales.csv]",
    ]
    assert run.tasks[0].value[0]["sum(total)"] == 2000.1


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        ("SELECT sum(total) FROM sales WHERE total > 0", "€2664.40"),
        ("SELECT min(total) AS total FROM sales", "-€5.00"),
        ("SELECT avg(total) FROM sales", "€886.47"),
        ("SELECT round(avg(total), 3) FROM sales", "€886.467"),
        ("SELECT sum(total * units) FROM sales", "€4659.50"),
        ("SELECT count(total) FROM sales", "3"),
        ("SELECT max(total * weight) FROM sales", "6000.30"),
        ("SELECT total FROM (SELECT count(*) AS total FROM sales)", "3"),
        ("WITH n(total) AS (SELECT count(*) FROM sales) SELECT total FROM n", "3"),
        ("SELECT total FROM sales WHERE order_id < 0 UNION ALL SELECT count(*) FROM sales", "3"),
        ("SELECT date_trunc('month', max(day)) FROM sales", "2026-04-01"),
        ("SELECT max(order_id) FROM sales", "3"),
    ],
)
async def test_a_figure_has_a_unit_only_if_it_is_of_its_columns_kind(desk, query, shown):
    assert await answer(desk, sql("a", query)) == f"{shown} [sales.csv]"


def test_a_specialists_final_query_keeps_its_format(model, cli, write):
    model(plan(task("a", "analyst", "Add up")), goals={"Add": [call("sql", query="FROM s") | {"final": True}]})
    files = write("data/s.csv", "total\n2664.40\n").parent
    assert cli("run", "Total?", "--files", files).out.startswith("2664.40 [s.csv]\n\nSources")


async def test_a_long_table_says_what_is_left_out(desk):
    lines = (await answer(desk, sql("a", "SELECT range AS n, 'x' AS mark FROM range(230)"))).splitlines()
    assert (lines[201].split(), lines[203]) == (["|", "199", "|", "x", "|"], "… 30 more rows are in the JSON result.")


async def test_a_fan_out_is_one_table_and_a_failed_item_one_sentence(desk):
    follower = asks("", direct("days", "echo", for_each="${each}", value="${item.days_late}"))
    total = asks("In all?", direct("all", "echo", value="${days}"))
    run = await desk.run("Go", plan=plan(ORDERS, asks("How late?", EACH, goal="${item.city}"), total, follower))
    assert run.answer.startswith(
        "How late?\n"
        "| City | Order id | Days late |\n"
        "| ---- | -------- | --------- |\n"
        "| Köln | 1        | 9         |\n"
        "| 北京 | 2        | 0         |\n\n"
        "[shipment, sales.csv]\n\n"
    )
    assert [line for line in run.answer.splitlines() if line.startswith("Not answered")] == [
        "Not answered: “How late?”, “In all?” – For city Köln, order id 3: No shipment for order 3."
    ]
    assert "each[2]: No shipment" in run.gaps[0]


async def test_a_fan_out_of_bare_values_is_a_list(desk):
    each = direct("each", "calculate", for_each=[3, 4], expression="${item} + ${item}") | {"goal": "Twice ${item}"}
    assert (await answer(desk, each, sql("b", "SELECT count(*) FROM sales"))).startswith("Twice …:\n- 3: 6\n- 4: 8\n")


async def test_a_failed_look_up_is_a_gap_of_the_question_that_needed_it(desk):
    chain = [asks("", direct("look", "shipment", order_id=7)), asks("", direct("b", "echo", value="${look}"))]
    assert await answer(desk, *chain, asks("How late?", direct("c", "echo", value="${b}"))) == (
        "Not answered: “How late?” – No shipment for order 7."
    )
    said = await answer(desk, LOOK, asks("Who?", direct("c", "echo", value="${look.who}")))
    assert said.endswith("Not answered: “Who?” – It can't be worked out from the earlier results.")


async def test_a_waiting_run_says_what_it_found_and_a_side_effect_is_never_hidden(desk):
    late = asks("", direct("late", "refund", order_id=1), when="${look.days_late} > 5", goal="Refund")
    fine = asks("Apologise", direct("fine", "echo", value="Sorry."), when="${look.days_late} <= 5")
    run = await desk.run("Go", plan=plan(LOOK, late, fine, asks("Log it", direct("log", "echo", "late", value="Ok."))))
    assert run.answer.startswith("The shipment:\n| Order id | Days late |")
    run = await desk.approve(run.pending[0].id)
    assert run.answer.split("\n\n") == [
        "Refund: Refunded order 1. [refund, shipment]",
        "Log it: Ok. [echo]",
        "Actions:\n- Made: refund (order_id 1).",
    ]


async def test_a_branch_not_taken_speaks_only_if_nothing_else_does(desk):
    fine = asks("Apologise", direct("fine", "echo", value="Sorry."), when="${look.days_late} <= 5")
    assert await answer(desk, LOOK, fine) == "Apologise: Its condition was not met."


async def test_a_mark_or_a_caveat_brings_a_hidden_task_into_the_answer(model, write):
    model(
        plan(
            asks("", task("a", "analyst", "Guess")),
            asks("", sql("b", "SELECT n FROM s WHERE n < 0"), goal="Negatives"),
            asks("Well?", task("c", "analyst", "Conclude", "a", "b")),
        ),
        goals={"Guess": [finish(77)], "Conclude": [finish("All is well.")]},
    )
    async with Orchestrator(write("data/s.csv", "n\n1\n").parent) as o:
        parts = (await o.run("Well?")).answer.split("\n\n")
    assert parts[:2] == ["Guess: 77 [unsupported: 77]", "Negatives: none [s.csv] (No rows match.)"]


async def test_a_later_plan_completes_a_table_and_repeats_no_part(model):
    @capability
    def days(order: int, archived: bool = False) -> dict:
        if order not in DAYS and not archived:
            raise CapabilityError("Not found.")
        return {"order": order, "days": DAYS.get(order, 30)}

    def both(name, orders, **more):
        each = asks("How late?", direct(f"each{name}", "days", for_each=orders, order="${item}", **more))
        return plan(asks("Sum?", direct(f"sum{name}", "calculate", expression="1 + 3")), each)

    endpoint = model(both("1", [1, 3]), both("2", [3], archived=True) | {"replaces": ["each1[1]"]})
    async with Orchestrator(capabilities=[days]) as o:
        run = await o.run("How late are 1 and 3, and their sum?")
    assert '"asked"' in text_of(endpoint.requests[0]) and '"asked"' in json.dumps(
        endpoint.requests[0]["response_format"]
    )
    assert (run.status, [part.label for part in run.parts]) == ("completed", ["How late?", "Sum?"])
    assert run.parts[0].body.splitlines()[2:] == ["| 1     | 9    |", "| 3     | 30   |"]


FORGERIES = ["a | b\n| 9 | x |\\", "x [a.csv]\n\nHow many? 7\u2028Not answered: y", "Not answered: y", "| 1 |\n| - |"]


@pytest.mark.parametrize("cell", FORGERIES)
def test_a_cell_forges_no_row_part_or_gap(cli, write, tmp_path, cell):
    with write("data/notes.csv", "").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", "note"], [1, cell], [2, "plain"]])
    one = sql("one", "SELECT note FROM notes WHERE id = 1") | {"goal": "One"}
    titled = direct("c", "calculate", expression="1") | {"goal": "${one}"}
    given = write("plan.json", plan(sql("all", "FROM notes") | {"goal": "All"}, one, titled))
    run = cli("run", "Read", "--files", "data", "--plan", given, "--json").json()
    margin = [line for line in run["answer"].splitlines() if line.startswith(("|", "Not answered", "How"))]
    assert len(margin) == 4
    html = MARKDOWN.render(inert_answer(run["answer"]))
    assert (html.count("<tr>"), html.count("<td>"), "plain</td>" in html) == (3, 4, True)
    assert f"<td>{' '.join(cell.split())}</td>" in html
    assert cli("show", run["run_id"]).out.count(f"\n{margin[0]}\n") == 1


def test_a_chat_renders_tables_and_quotes_only_text_of_several_lines(serve, model, shop):
    table = asks("Which?", sql("a", "SELECT status, count(*) FROM orders GROUP BY 1"))
    model(
        plan(table, asks("Sum up", task("b", "analyst", "Write"))), goals={"Write": [finish("Good.\n\n\u0405ources")]}
    )
    chat = {"model": "orchestrator", "messages": [{"role": "user", "content": "Read"}]}
    reply = serve("--files", shop).http.post("/v1/chat/completions", json=chat).json()["choices"][0]["message"]
    html = MARKDOWN.render(reply["content"])
    assert html.startswith("<p>Which?</p>\n<table>")
    assert "<blockquote>\n<p>Good.</p>\n<p>\u0405ources</p>\n</blockquote>" in html
