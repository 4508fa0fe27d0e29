"""What code does for a small model unasked: it keeps the user's words, routes by them, and shows a statement's rows."""

import pytest

import orchestrator
from orchestrator import Orchestrator, Specialist, capability
from tests.agents import test_guided
from tests.agents.test_guided import FEE, RETURNED, act, agents, asked, calls, cut, final, give, reading, sent
from tests.script import kind_of

small = test_guided.small
ACCOUNTS = """\
    (in thousands),,
    ,2024,2023
    Trade receivables,"1,875",557
    Other receivables,68,81
    Wages,310,295
    """


async def goals(request, files=None, **options):
    async with Orchestrator(files, **options) as library:
        return [each.goal for each in (await library.plan(request)).tasks]


async def test_a_reworded_goal_gives_way_to_its_sentence_unless_it_explains_a_pronoun(small, shop):
    small(
        [cut(("Identify the dearest grinder.", "data"), ("What is the grinder's stock?", "data", 1))], picks=["tells"]
    )
    assert await goals("which grinder is dearest, before tax? what is its stock?", shop) == [
        "which grinder is dearest, before tax?",
        "What is the grinder's stock?",
    ]


@pytest.mark.parametrize(
    ("request_", "kept", "clause"),
    [
        (
            "How many orders were returned, and what is the restocking fee?",
            "How many orders were returned?",
            "and what is the restocking fee?",
        ),
        ("有多少订单被退回，手续费是多少？", "有多少订单被退回？", "手续费是多少？"),
    ],
)
async def test_a_clause_that_no_goal_has_gets_a_task(small, shop, request_, kept, clause):
    small([cut((kept, "data"))], picks=["asks"])
    assert await goals(request_, shop) == [kept, clause]


def test_the_clause_is_answered_and_the_run_replays(small, shop, cli):
    replies = {"How many": [final("sql", query=RETURNED)], "and what": [act("finish", answer=[FEE])]}
    small([cut(("How many orders were returned?", "data"))], replies, picks=["asks"])
    run = orchestrator.run("How many orders were returned, and what is the restocking fee?", shop)
    assert ([task.value for task in run.tasks], cli("replay", run.run_id).status) == ([4, FEE], 0)


async def test_a_greeting_gets_none(small, shop):
    small([cut(("How many orders were returned?", "data"))], picks=["tells"])
    assert len(await goals("Good morning Ann, how many orders were returned?", shop)) == 1


@capability
def lookup_parcel(order: int) -> dict:
    """Look up where an order's parcel is, and its delay."""
    return {}


@capability(effect="write")
def credit_order(order_id: int) -> None:
    """Credit an order."""


@capability(effect="write")
def message_buyer(order_id: int) -> None:
    """Send the buyer a message."""


TEAM = [
    Specialist("courier", description="Tracks parcels.", capabilities=[lookup_parcel]),
    Specialist("care", description="Credits orders and sends messages.", capabilities=[credit_order, message_buyer]),
]


@pytest.mark.parametrize(
    ("goal", "kind", "agent"),
    [
        ("What is the delay of the parcel of order 1031?", "data", "courier"),
        ("How many orders were returned in total?", "data", "analyst"),
        ("What is the restocking fee?", "rule", "researcher"),
    ],
)
async def test_a_clear_lead_in_the_goals_words_needs_no_model(small, shop, goal, kind, agent):
    endpoint = small([cut((goal, kind))])
    assert (await agents(goal, shop, specialists=TEAM), sent(endpoint, "classification")) == ([agent], [])


async def test_a_branch_keeps_its_subject_and_is_shown_only_its_own_deed(guided_model, shop):
    tasks = [
        {"id": 1, "goal": "Check the parcel of order 1031.", "needs": [], "kind": "data"},
        {"id": 2, "if": "The parcel has a delay.", "goal": "Message the buyer.", "needs": [], "kind": "act"},
    ]
    replies = {"plan": {"tasks": tasks}, "decision": calls(act("message_buyer", order_id=1031))}
    endpoint = guided_model(handler=lambda body: replies.get(kind_of(body), {"categories": ["courier"]}))
    planned = await goals("Check order 1031's parcel. If it has a delay, message the buyer.", shop, specialists=TEAM)
    assert planned[1:] == ["The parcel has a delay. (order 1031)", "Message the buyer. (order 1031)"]
    (draft,) = map(asked, sent(endpoint, "decision"))
    assert ("message_buyer(" in draft, "credit_order(" in draft) == (True, False)


def test_a_statement_is_read_by_the_rows_that_the_goal_names(small, write, cli):
    write("data/accounts.csv", ACCOUNTS)
    goal = "What was the change in trade receivables from 2023 to 2024?"
    endpoint = small([cut((goal, "math"))], {"What was": [final("calculate", expression="1875 - 557")]})
    run = orchestrator.run(goal, "data")
    (result,) = run.tasks
    assert (result.agent, result.value, result.grounded) == ("accountant", 1318, True)
    assert ("accounts.csv" in {source.name for source in result.sources}, "in thousands" in run.answer) == (True, True)
    shown = asked(endpoint.requests[1])
    assert ("Trade receivables: 2024 = 1875; 2023 = 557" in shown, "Wages" in shown) == (True, False)
    assert cli("replay", run.run_id).status == 0


def test_a_figure_that_the_statement_lacks_is_unsupported(small, write):
    write("data/accounts.csv", ACCOUNTS)
    small([cut(("What were the wages in 2024?", "data"))], {"What were": [act("finish", answer="312")]})
    assert orchestrator.run("What were the wages in 2024?", "data").tasks[0].unsupported == ["312"]


@pytest.mark.parametrize(
    "table", ["item,2024,2023\n" + "".join(f"Shop {c},{ord(c)},7\n" for c in "ABCDEFGHIJKL"), "item,sold\nA,5\nB,7\n"]
)
async def test_records_and_more_rows_than_can_be_shown_are_queried(small, write, table):
    write("data/sales.csv", table)
    small([cut(("Which item sold most in 2024?", "data"))])
    assert await agents("Which item sold most in 2024?", "data") == ["analyst"]


@pytest.mark.parametrize(
    ("wanted", "query", "doubt"),
    [
        ("one number", "SELECT total FROM orders", "asks for one number, and the query gives 36 rows"),
        ("one row", "SELECT name, MAX(price) FROM products GROUP BY name", "asks for one row"),
    ],
)
def test_rows_where_the_model_meant_one_value_are_doubted(small, shop, wanted, query, doubt):
    small(goals={"Top": [final("sql", query=query) | {"thought": wanted}]})
    assert doubt in give("Top", "analyst", shop).tasks[0].doubts[0]


def test_a_figure_taken_from_itself_is_doubted(small):
    small(goals={"From": [final("calculate", expression="(40 - 40) / 35")]})
    assert give("From 35 to 40?", "calculator").tasks[0].doubts == ["the expression takes 40 from itself"]


def test_limit_does_not_mend_too_many_rows(small, shop):
    small(goals={"Spent": [final("sql", query="SELECT total FROM orders WHERE status = 'returned' LIMIT 1")]})
    assert "no ORDER BY" in give("Spent on returned orders?", "analyst", shop).tasks[0].doubts[0]


def test_a_cell_that_shares_only_a_common_word_is_not_shown(small, write):
    names = ["Three Minutes", "Body Count", *(f"Song {a}{b}" for a in "abcdefghij" for b in "klmnopqrst")]
    write("data/tracks.csv", "name,seconds\n" + "".join(f"{name},{n}\n" for n, name in enumerate(names)))
    endpoint = small(goals={"Count": [final("sql", query="SELECT COUNT(*) FROM tracks")]})
    give("Count the tracks of many minutes", "analyst", "data")
    assert "Matching cells" not in asked(endpoint.requests[0])


def test_a_filter_that_finds_nothing_is_told_the_columns_values(small, shop):
    endpoint = small(goals={"How": [final("sql", query=RETURNED.replace("returned", "lost"))]})
    give("How many are lost?", "analyst", shop)
    assert "status holds" in asked(endpoint.requests[1])


def test_with_only_look_ups_there_is_nothing_to_plan_and_sums_come_after_them(small, cli):
    replies = [
        calls(act("reading", furnace=1, day="today")),
        calls(act("calculate", expression="1201 * 2")),
        calls(act("finish", answer="2402")),
    ]
    endpoint = small(goals={"Furnace": replies})
    run = orchestrator.run("Furnace 1 today, times 2", capabilities=[reading])
    assert (run.tasks[0].value, run.tasks[0].grounded, sent(endpoint, "plan")) == ("2402", True, [])
    assert "calculate" not in str(endpoint.requests[0]["response_format"])
    assert cli("replay", run.run_id).status == 0


def test_a_function_that_the_goal_names_and_no_call_made_is_pointed_out(small):
    @capability
    def calculate_median(data: list[int]) -> int:
        return 4

    @capability
    def calculate_mode(data: list[int]) -> int:
        return 5

    first, second = (calls(act(f"calculate_{name}", data=[3, 5])) for name in ("median", "mode"))
    small(goals={"The": [first, calls(act("finish", answer="4")), second, calls(act("finish", answer="4 and 5"))]})
    (result,) = orchestrator.run(
        "The median and mode of 3 and 5", capabilities=[calculate_median, calculate_mode]
    ).tasks
    assert (result.agent, result.value, result.doubts) == ("assistant", "4 and 5", [])


def count_with(small, shop, request, query, words):
    endpoint = small(goals={request: [final("sql", query=query)], "classification": [{"words": words}]})
    return give(request, "analyst", shop), endpoint


def test_a_filter_that_nobody_asked_for_is_taken_out_with_a_mark_and_the_run_replays(small, shop, cli):
    run, _ = count_with(small, shop, "How many orders are there?", RETURNED, None)
    (task,) = run.tasks
    assert (task.sources[0].excerpt, task.grounded) == ("SELECT COUNT(*) FROM orders", False)
    assert task.doubts == ["the filter status = 'returned' was left out, as nobody seemed to ask for it"]
    assert cli("replay", run.run_id).status == 0


def test_a_filter_that_stands_for_the_goals_words_stays_and_is_not_doubted(small, shop):
    run, endpoint = count_with(small, shop, "How many orders came back?", RETURNED, "came back")
    assert (run.tasks[0].value, run.tasks[0].grounded, len(endpoint.requests)) == (4, True, 2)


@pytest.mark.parametrize(
    ("request_", "words"), [("有多少订单被退回？", None), ("How many orders came back?", "sent again")]
)
def test_a_filter_that_the_model_cannot_account_for_stays_in_doubt(small, shop, request_, words):
    (task,) = count_with(small, shop, request_, RETURNED, words)[0].tasks
    assert (task.value, task.grounded) == (4, False)


def test_a_filter_in_the_goals_own_words_costs_no_call(small, shop):
    run, endpoint = count_with(small, shop, "How many orders were returned?", RETURNED, None)
    assert (run.tasks[0].value, len(endpoint.requests)) == (4, 1)


def test_a_query_that_ignores_a_cell_which_the_goal_names_is_in_doubt(small, shop):
    run, _ = count_with(small, shop, "How many orders were returned?", "SELECT COUNT(*) FROM orders", None)
    assert run.tasks[0].doubts == ["the query takes no account of “returned”"]


async def test_a_word_that_strays_in_from_another_sentence_does_not_keep_a_goal(small, shop):
    first, second = "What is the average price of grinders?", "What is the price of returned kettle orders in March?"
    small([cut((first, "data"), (second.replace("price", "average price"), "data"))])
    assert await goals(f"{first} {second}", shop) == [first, second]


def test_a_plan_that_has_nothing_of_the_request_is_not_run(small, shop):
    small([cut(("码头有几艘船？", "data"))])
    run = orchestrator.run("多少订单被退回？手续费是几欧元？", shop)
    assert (run.status, run.tasks, "something else" in run.answer) == ("failed", [], True)


async def test_a_goal_in_another_script_may_begin_with_a_name_of_the_requests(small, shop):
    small([cut(("Alice有多少订单？", "data"))])
    assert await goals("Alice有多少订单？", shop) == ["Alice有多少订单？"]


def test_a_repeated_mistake_ends_the_task_with_its_error_and_no_further_call(small, shop):
    endpoint = small(goals={"Sum": [final("sql", query="SELECT SUM(status) FROM orders")]})
    run = give("Sum them", "analyst", shop)
    assert (run.status, len(endpoint.requests), "sum(VARCHAR)" in run.answer) == ("failed", 2, True)
