"""What code does for a small model. The scripted model only completes follow-ups, and picks calls."""

import csv
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import orchestrator
from orchestrator import Orchestrator, capability
from orchestrator_agents.guided.clauses import clauses
from orchestrator_agents.guided.routing import build
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Guide
from orchestrator_contracts.graph import read_plan
from tests.script import call, kind_of, text_of


@pytest.fixture
def small(guided_model):
    def start(goals=(), action="calculate", **params):
        decision = {"action": action, "params": params or {"expression": "1 + 1"}}
        return guided_model(handler=lambda body: {"tasks": list(goals)} if kind_of(body) == "plan" else decision)

    return start


def graph(run):
    return [(task.agent, *task.needs) for task in run.tasks]


@pytest.mark.parametrize(
    ("goals", "expected"),
    [
        (
            ["How many orders were returned?", "What is the restocking fee?", "What do the fees for those come to?"],
            [("analyst",), ("researcher",), ("calculator", "t1", "t2")],
        ),
        (
            ["How many customers are in Spain?", "How many customers are in Italy?", "What is the difference?"],
            [("analyst",), ("analyst",), ("calculator", "t1", "t2")],
        ),
        (
            ["How many orders are open?", "What would gift wrapping them cost?"],
            [("analyst",), ("researcher",), ("calculator", "t1", "t2")],
        ),
        (
            ["Which country has the most customers?", "Who carries parcels there?"],
            [("analyst",), ("researcher", "t1")],
        ),
        (["Which country has the most customers?", "Which firm ships there?"], [("analyst",), ("researcher", "t1")]),
        (
            ["Total the open orders.", "What is the trade discount?", "How many euros would it take off that sum?"],
            [("analyst",), ("researcher",), ("calculator", "t1", "t2")],
        ),
        (["What caused the growth of sample boxes?"], [("researcher",)]),
        (["How many products are there?", "What is 19 times 42?"], [("analyst",), ("calculator",)]),
        (["Which product has the lowest stock?", "How many are left?"], [("analyst",)]),
        (["Count the open orders.", "Save the count of open orders in a report."], [("analyst",), ("writer", "t1")]),
    ],
)
async def test_goals_are_routed_on_evidence(small, shop, goals, expected):
    small(goals)
    async with Orchestrator(shop) as desk:
        run = await desk.plan(" ".join(goals))
        assert graph(run) == expected
        assert (await desk.replay(run.run_id)).divergence is None


async def test_results_pass_by_reference_with_no_retyping(small, shop):
    goals = ["How many orders were returned?", "What is the restocking fee?", "What do the fees for those come to?"]
    endpoint = small(goals, expression="4 * 4.50")
    async with Orchestrator(shop) as desk:
        run = await desk.run(" ".join(goals))
        assert (await desk.replay(run.run_id)).divergence is None
    assert [task.value for task in run.tasks] == [4, "The restocking fee is 4.50 euros for each returned order.", 18]
    assert ([task.grounded for task in run.tasks], len(endpoint.requests)) == ([True] * 3, 1)


@pytest.mark.parametrize(
    ("asked", "values"),
    [
        ("How many orders were returned in all, and what did they come to?", ["returned.count", "returned.sum"]),
        ("How many customers are in Spain and in Ireland, each and together?", ["Spain", "Ireland", "both"]),
        ("returned orders: how many, and what percentage of all orders is that?", ["returned.count", 36, "share"]),
        ("1) 15% of 640  2) number of products", [96, 7]),
        ("What is the largest order total, and what is it after the trade discount?", ["max", "trade", "discounted"]),
    ],
)
def test_parts_that_lean_on_others_need_no_model(small, shop, asked, values):
    with (shop / "orders.csv").open() as orders, (shop / "customers.csv").open() as customers:
        rows, countries = list(csv.DictReader(orders)), [row["country"] for row in csv.DictReader(customers)]
    returned = [float(row["total"]) for row in rows if row["status"] == "returned"]
    largest = max(float(row["total"]) for row in rows)
    known = {
        "returned.count": len(returned),
        "returned.sum": pytest.approx(sum(returned)),
        "share": pytest.approx(len(returned) / len(rows) * 100),
        "Spain": countries.count("Spain"),
        "Ireland": countries.count("Ireland"),
        "both": countries.count("Spain") + countries.count("Ireland"),
        "max": largest,
        "trade": "The trade discount is 15 percent of an order's total.",
        "discounted": pytest.approx(largest * 0.85),
    }
    endpoint = small()
    run = orchestrator.run(asked, shop)
    assert [task.value for task in run.tasks] == [known.get(value, value) for value in values]
    assert (endpoint.requests, {task.grounded for task in run.tasks}) == ([], {True})


def test_a_statement_lends_its_rows_and_its_rate_and_is_no_task(small, shop):
    small(expression="2 * 7")
    asked = "We are sending the sample box to our customers in Ireland. How many is that, and what is the bill?"
    run = orchestrator.run(asked, shop)
    assert graph(run) == [("analyst",), ("researcher",), ("calculator", "t1", "t2")]
    assert (run.tasks[0].value, run.tasks[2].value) == (2, 14)


def test_both_tiers_of_a_rule_are_quoted(small, write):
    rule = "Claims of up to 500 are settled by the clerk. Larger claims go to the director."
    write("data/claims.md", f"Post is opened daily. {rule}")
    small()
    assert orchestrator.run("Who settles a claim of 900?", "data").tasks[0].value == rule


async def test_a_word_that_the_query_ignores_marks_its_figure_and_all_that_rests_on_it(small, shop):
    small(expression="8 * 7")
    async with Orchestrator(shop) as desk:
        run = await desk.run("How many wholesale customers are there, and what would their sample boxes cost?")
        assert (await desk.replay(run.run_id)).divergence is None
    assert (run.status, [task.grounded for task in run.tasks]) == ("completed", [False, True, False])
    assert "[unsupported: the query takes no account of “wholesale”]" in run.answer
    assert "[unsupported: it rests on t1, which is in doubt]" in run.answer
    assert run.tasks[0].figures[0].source.name == "customers.csv"


def test_a_rate_that_is_given_for_a_total_is_marked(small, write):
    write("data/fees.md", "Engraving costs 3 euros per letter.")
    small()
    assert orchestrator.run("Engraving altogether?", "data").tasks[0].doubts == [
        "the sentence gives a rate, and not a total"
    ]


def test_a_percentage_that_is_given_for_an_amount_is_marked(small, write):
    write("data/terms.md", "Commission is 12 percent of the sale.")
    small()
    owed, rate = (orchestrator.run(q, "data") for q in ("How much commission is owed?", "What is the commission?"))
    assert (owed.tasks[0].doubts, rate.tasks[0].doubts) == (["the sentence gives a percentage, and not an amount"], [])


def test_a_number_that_is_given_for_a_name_is_marked(small, write):
    write("data/parcels.csv", "code,weight\nP1,3\nP2,5\n")
    small()
    task = orchestrator.run("Who checked the total weight of the parcels?", "data").tasks[0]
    assert task.value == 8
    assert "the query gives a number, and not a name" in task.doubts


def test_a_full_stop_in_a_question_does_not_make_its_count_a_rate(small, write):
    write("data/rooms.csv", "room,wing\nA,east\nB,east\nC,west\n")
    write("data/upkeep.md", "Painting costs 70 euros for each room.")
    small(expression="2 * 70")
    assert (
        orchestrator.run("No. of rooms in the east wing + total painting bill for them", "data").tasks[-1].value == 140
    )


def test_a_slip_in_a_word_problem_is_mended_and_its_figures_are_traced(guided_model):
    working = "The crates hold 14 crates x 17 = $228. So 228 - 9 = 219 are left."
    guided_model(handler=lambda body: {"thought": working, "answer": 219})
    run = orchestrator.run("A van has 14 crates. Each holds 17 melons, and 9 melons burst. How many are left?")
    assert (run.tasks[0].value, run.tasks[0].grounded, run.sources[0].excerpt) == (229, True, "(14 * 17) - 9")


@capability
def tide_table(port: str, days: int, metric: bool = False) -> str:
    """Get the times of high tide."""
    return f"{port} {days} {metric}"


@capability
def calculate_berth_fee(length: int) -> int:
    """Work out the fee to berth a boat."""
    return length * 3


def test_each_function_gets_its_own_stretch_of_the_request_and_no_param_from_nowhere(guided_model):
    calls = {"tide_table": {"port": "Oban", "days": 2, "metric": True}, "calculate_berth_fee": {"length": 12}}
    endpoint = guided_model(
        handler=lambda body: next(call(n, **p) for n, p in calls.items() if f"Action {n}" in text_of(body))
    )
    asked = "Get the tides at Oban for 2 days. Also, I have a boat of 12 metres. What is its berth fee?"
    run = orchestrator.run(asked, capabilities=[tide_table, calculate_berth_fee])
    assert [task.value for task in run.tasks] == ["Oban 2 False", 36]
    assert sorted(("Oban" in text, "12 metres" in text) for text in map(text_of, endpoint.requests)) == [
        (False, True),
        (True, False),
    ]


@pytest.mark.parametrize(("effect", "status"), [("read", "completed"), ("idempotent", "waiting")])
def test_a_word_that_the_model_infers_is_marked_in_a_read_and_asked_for_otherwise(small, effect, status):
    @capability(effect=effect)
    def ferry_times(port: str, country: str) -> str:
        return f"{port}, {country}: noon"

    small(action="ferry_times", port="Tobermory", country="Scotland")
    run = orchestrator.run("Ferry times at Tobermory?", capabilities=[ferry_times])
    assert (run.status, "[unsupported: the request does not give the country]" in run.answer) == (
        status,
        effect == "read",
    )


@pytest.fixture
def till(guided_model, shop):
    """Runs a request with a function that pays at once, for a model that calls whatever it is offered."""
    guided_model(handler=lambda body: call("pay_invoice", number=int(re.findall(r"Goal: \D*(\d+)", text_of(body))[-1])))
    paid = []

    @capability(effect="write", approval=False)
    def pay_invoice(number: int) -> str:
        paid.append(number)
        return "paid"

    return lambda asked: (orchestrator.run(asked, shop, capabilities=[pay_invoice]), sorted(paid))


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("Could you pay invoice 77?", [77]),
        ("Pay invoice 77. Pay invoice 78.", [77, 78]),
        ("Pay invoice 77 and pay invoice 78", [77, 78]),
        ("Do not pay invoice 77.", []),
        ("Did we pay invoice 77?", []),
        ("If the goods came, pay invoice 77.", []),
        ("Pay invoice 77. Actually, no, cancel that.", []),
    ],
)
def test_a_side_effect_takes_a_plain_order(till, asked, expected):
    run, paid = till(asked)
    assert (paid, run.status == "completed") == (expected, bool(expected))


def test_one_call_for_two_invoices_says_so(till):
    run, paid = till("Pay invoices 77 and 78")
    assert (paid, "[unsupported: the call takes no account of “78”]" in run.answer) == ([77], True)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("How many orders are open? The result should be saved in open.md.", [("analyst",), ("writer", "t1")]),
        ("Count the open orders and put the result in open.md", [("analyst",), ("writer", "t1")]),
        ("Save the number of open orders in a report called open.md", [("analyst",), ("writer", "t1")]),
        ("Count the open orders. Do not save a report.", [("analyst",)]),
        ("Report the number of open orders.", [("analyst",)]),
    ],
)
async def test_a_report_is_planned_when_it_is_asked_for_and_has_its_figure(small, shop, asked, expected):
    small()
    async with Orchestrator(shop) as desk:
        assert graph(await desk.plan(asked)) == expected


@pytest.mark.parametrize(
    ("asked", "value"),
    [
        ("Count the open orders.", 5),
        ("How many mugs did we sell?", 14),
        ("How many orders were placed between January and March 2026?", 12),
        ("Between 13 September and 21 September 2025, how many orders were placed?", 2),
        ("What is the value of our stock?", 6204.8),
        ("What is 50 as a percentage of 40?", 125),
        ("What is 80 minus 25%?", 60),
    ],
)
def test_everyday_questions_about_the_shop(small, shop, asked, value):
    small()
    assert [(task.value, task.grounded) for task in orchestrator.run(asked, shop).tasks] == [(value, True)]


def test_a_sentence_about_another_place_is_marked(small, shop):
    small()
    assert orchestrator.run("Who carries parcels to Poland?", shop).tasks[0].grounded is False


async def test_errands_that_differ_in_one_word_are_both_planned(small):
    small()
    async with Orchestrator(capabilities=[tide_table]) as desk:
        run = await desk.plan("Get the high tide times for 2 days at oban. Then get the high tide times at mull.")
    assert len(run.tasks) == 2


PIECES = (
    "how many|orders|customers|in Spain|and|,|, and|?|.|:| - |what percentage of|them|that|the difference|than|every|"
    "the restocking fee|would cost|which|most|for 3|We are|Also|tides|berth|(|1)|together|save|${x}|多少，|of|İ"
)


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(PIECES.split("|")), min_size=1, max_size=12).map(" ".join), max_size=3))
def test_any_wording_gives_a_plan_that_can_run(texts):
    request = " ".join(texts) or "?"
    parts = clauses(request)
    for holders in (("analyst", "researcher"), ("assistant",), ()):
        evidence = [
            {
                name: Guide(notes="It costs 4 per order.", matched=terms(part.text)[n::2], subject="orders" * (n != 1))
                for n, name in enumerate(holders)
            }
            | {"calculator": Guide(), "writer": Guide()}
            for part in parts
        ]
        tasks = [task.model_dump() for task in build(request, parts, evidence)]
        assert read_plan({"tasks": tasks}, evidence[0], ()).tasks


def test_a_request_that_is_too_long_for_a_small_model_is_refused_with_advice(small):
    small()
    run = orchestrator.run("How many, " * 2_000)
    assert (run.status, "name a larger model" in run.answer) == ("failed", True)


def test_a_calculation_with_a_figure_missing_is_a_gap_and_not_a_guess(small, shop):
    endpoint = small(["How many products are there?", "What would polishing them cost?"])
    run = orchestrator.run("How many products are there, and what would polishing them cost?", shop)
    assert (run.status, len(run.gaps), len(endpoint.requests)) == ("partial", 1, 0)


def test_a_failed_look_up_goes_to_the_other_kind_of_data(small, write):
    write("data/rules.md", "The average weight in Narnia is 12 kg.")
    write("data/parcels.csv", "country,weight\nNarnia,\nPeru,3\nChile,4\n")
    small()
    run = orchestrator.run("Average parcel weight for Narnia", "data")
    assert [(task.agent, task.status) for task in run.tasks] == [("analyst", "failed"), ("researcher", "completed")]


def test_a_follow_up_is_completed_from_the_last_goals(small, shop):
    endpoint = small(["How many customers are in Ireland?", "What is the harbour tax?"])
    orchestrator.run("How many customers are in Spain?", shop, conversation="c")
    assert [task.value for task in orchestrator.run("and for Ireland?", shop, conversation="c").tasks] == [2]
    assert "Earlier: How many customers are in Spain?\nFollow-up: and for Ireland?" in text_of(endpoint.requests[0])


async def test_a_param_from_nowhere_is_asked_for(small):
    @capability
    def furnace_temperature(furnace: int) -> int:
        return 900 + furnace

    small(action="furnace_temperature", furnace=3)
    async with Orchestrator(capabilities=[furnace_temperature]) as desk:
        run = await desk.run("How hot is the furnace?")
        assert ("Furnace" in run.pending[0].text, run.usage.capability_calls) == (True, 0)
        assert (await desk.answer(run.pending[0].id, "number 3")).tasks[0].value == 903
