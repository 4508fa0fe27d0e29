"""A small model's prompts, and code's checks on its replies. The model is scripted, behind a real endpoint."""

import json
from datetime import date

import pytest
from jsonschema import Draft202012Validator

import orchestrator
from orchestrator import Orchestrator, Records, Specialist, capability
from tests.script import call, finish, kind_of, plan, task, text_of

RETURNED = "SELECT COUNT(*) FROM orders WHERE status = 'returned'"
FEE = "The restocking fee is 4.50 euros for each returned order."
WRAPPING = "Gift wrapping costs 2.25 euros per order."


def cut(*tasks):
    """Each task is a goal, its kind, and the numbers of those that it needs."""
    numbered = enumerate(tasks, 1)
    return {"tasks": [{"id": n, "goal": goal, "needs": needs, "kind": kind} for n, (goal, kind, *needs) in numbered]}


def act(action, **params):
    """In the short form, which every job has but that of calling functions."""
    return Short({action: next(iter(params.values())) if len(params) == 1 else params}, call(action, **params))


class Short(dict):
    def __init__(self, short, usual):
        super().__init__(short)
        self.usual = {name: usual[name] for name in ("action", "params")}


def final(action, **params):
    return ({"thought": "rows"} if action.endswith("sql") else {}) | act(action, **params)


def calls(*made, **more):
    return {"calls": [each.usual for each in made], **more}


def asked(body):
    """The turns from the task's own on."""
    turns = [message["content"] for message in body["messages"]]
    return "\n".join(turns[max(n for n, text in enumerate(turns) if "Goal: " in text) :])


def schema_of(body):
    return Draft202012Validator(body["response_format"]["json_schema"]["schema"])


@pytest.fixture
def small(guided_model):
    """Gives each goal's replies in turn, and repeats the last. Each must be one that the schema admits.

    Unless it is `loose`, as a server is that ignores patterns.
    """

    def start(plans=(), goals=None, picks=(), loose=False):
        scripts = {"plan": list(plans), "classification": [{"categories": [name]} for name in picks], **(goals or {})}

        def reply(body):
            name = kind_of(body)
            if name == "decision":
                name = next(goal for goal in goals if f"Goal: {goal}" in asked(body))
            script = scripts[name]
            said = script.pop(0) if len(script) > 1 else script[0]
            if not loose:
                schema_of(body).validate(said)
            return said

        return guided_model(handler=reply)

    return start


def sent(endpoint, kind):
    return [body for body in endpoint.requests if kind_of(body) == kind]


def give(request, agent, files=None, **options):
    return orchestrator.run(request, files, plan=plan(task("t", agent, "${request}")), **options)


def agents(request, files=None, **options):
    async def planned():
        async with Orchestrator(files, **options) as library:
            return [each.agent for each in (await library.plan(request)).tasks]

    return planned()


@pytest.fixture
def demo(small, shop):
    tasks = [("How many orders were returned?", "data"), ("What is the restocking fee?", "rule")]
    goals = {
        "How many": [final("sql", query=RETURNED)],
        "What is the restocking": [act("finish", answer=[FEE])],
        "What do the fees": [final("calculate", expression="4 * 4.50")],
    }
    endpoint = small([cut(*tasks, ("What do the fees come to?", "math", 1, 2))], goals)
    return endpoint, orchestrator.run("How many orders were returned, the fee, and what does that come to?", shop)


def test_the_model_writes_the_plan_and_every_call_but_a_search_and_the_run_replays(demo, cli):
    endpoint, run = demo
    assert [(each.agent, each.needs, each.value, each.grounded) for each in run.tasks] == [
        ("analyst", [], 4, True),
        ("researcher", [], FEE, True),
        ("calculator", ["t1", "t2"], 18, True),
    ]
    assert len(endpoint.requests) == 4
    replies = [json.loads(message.payload.content) for message in Records().messages(run.run_id, kind="reply")]
    made = [message.payload.params for message in Records().messages(run.run_id, kind="call")]
    assert len(made) == 3
    written = [value for reply in replies for value in reply.values()]
    assert [params for params in made if next(iter(params.values())) not in written] == [
        {"query": "What is the restocking fee?"}
    ]
    assert cli("replay", run.run_id).status == 0


def test_a_prompt_has_one_job_and_its_fixed_start_has_nothing_of_the_users(demo):
    prompts = [message.payload for message in Records().messages(demo[1].run_id, kind="prompt")]
    for prompt in prompts:
        assert prompt.fixed == len(prompt.turns) - 1
        assert not any(word in turn.text for turn in prompt.turns[:-1] for word in ("orders", "restocking"))
    planning, *steps = (prompt.turns[-1].text for prompt in prompts)
    assert planning == demo[1].request
    (query,) = (text for text in steps if "Goal: How many" in text)
    assert ("orders.status = 'returned'" in query, "restocking" in query) == (True, False)


def test_replies_in_the_usual_form_are_read_too(guided_model, shop):
    replies = iter([plan(task("a", "analyst", "Count them")), call("sql", query=RETURNED), finish("There are 4.")])
    guided_model(handler=lambda body: next(replies))
    assert orchestrator.run("How many were returned?", shop).answer == "There are 4. [orders.csv]"


def test_any_model_may_make_a_call_final(model, shop):
    endpoint = model(goals={"Count": [call("sql", query=RETURNED) | {"final": True}]})
    assert (give("Count", "analyst", shop).tasks[0].value, len(endpoint.requests)) == (4, 1)


@pytest.mark.parametrize(
    ("goal", "kind", "needs", "agent"),
    [
        ("Wie hoch ist der stock von Green tea?", "rule", [], "analyst"),
        ("What is the restocking fee?", "data", [], "researcher"),
        ("有多少客户？", "data", [], "analyst"),
        ("有什么规定？", "rule", [], "researcher"),
        ("What would gift wrapping them cost?", "math", [1], "calculator"),
        ("What do they add up to?", "math", [1], "analyst"),
        ("Order 3 times 4", "math", [], "calculator"),
        ("Email Ann the number of orders", "act", [], "writer"),
    ],
)
async def test_the_planners_kind_stands_unless_other_data_holds_more_of_the_goal(small, shop, goal, kind, needs, agent):
    small([cut(("多少？" if not goal.isascii() else "?", "data"), (goal, kind, *needs))])
    assert (await agents(goal, shop))[1] == agent


async def test_a_model_picks_between_a_users_specialist_and_the_likeliest_built_in_one(small, shop):
    endpoint = small([cut(("订单在哪里？", "data"))], picks=["courier"])
    assert await agents("订单在哪里？", shop, specialists=[Specialist("courier", description="Tracks.")]) == ["courier"]
    (body,) = sent(endpoint, "classification")
    assert [line.partition(":")[0] for line in body["messages"][-1]["content"].splitlines()] == [
        "analyst",
        "courier",
        "Task",
    ]


def test_a_goal_that_fails_goes_to_another_specialist_and_finished_work_stays(small, shop):
    tasks = cut(("How many orders were returned?", "data"), ("How long is a trip back?", "rule"))
    second = [
        act("search_documents", query="back"),
        act("give_up", reason="No."),
        final("sql", query="SELECT * FROM products"),
    ]
    endpoint = small([tasks], {"How many": [final("sql", query=RETURNED)], "How long": second})
    run = orchestrator.run("Two things", shop)
    assert [(each.agent, each.status, each.superseded) for each in run.tasks] == [
        ("analyst", "completed", False),
        ("researcher", "failed", True),
        ("analyst", "completed", False),
    ]
    assert sum("Goal: How many orders" in asked(body) for body in sent(endpoint, "decision")) == 1


async def test_the_schema_bars_goals_in_another_script_and_any_that_get_past_it_are_handed_back(small, shop):
    endpoint = small([cut(("How many customers?", "data")), cut(("有多少客户？", "data"))], loose=True)
    await agents("有多少客户？", shop)
    first, again = endpoint.requests
    assert not schema_of(first).is_valid(cut(("How many customers?", "data")))
    assert "the request's own language" in text_of(again)


async def test_a_plan_that_loses_a_figure_is_handed_back_once(small, shop):
    endpoint = small([cut(("Where is the order?", "data"))])
    assert await agents("Where is order 1031?", shop) == ["analyst"]
    assert (len(endpoint.requests), "the request's 1031" in text_of(endpoint.requests[1])) == (2, True)


async def test_a_goal_that_borrows_a_word_needs_the_task_that_it_came_from(small, shop):
    goals = ["Welches Produkt ist am teuersten?", "Wie oft wurde das Produkt verkauft?", "Wer liefert?"]
    small([cut(*((goal, "data") for goal in goals))])
    async with Orchestrator(shop) as library:
        run = await library.plan("Welches Produkt ist am teuersten, wie oft wurde es verkauft, wer liefert?")
    assert [each.needs for each in run.tasks] == [[], ["t1"], []]


async def test_a_borrowed_word_closes_no_circle(small, shop):
    small([cut(("The price of the top product?", "data", 2), ("Which is the top product?", "data"))])
    async with Orchestrator(shop) as library:
        assert [each.needs for each in (await library.plan("The top product's price?")).tasks] == [["t2"], []]


async def test_a_request_with_no_letters_has_no_script_to_keep(small):
    endpoint = small([cut(("What is 12 * 7?", "math"))])
    assert (await agents("12*7"), len(endpoint.requests)) == (["calculator"], 1)


def test_a_goal_is_text_and_no_reference(small, shop):
    small([cut(("Count ${orders}", "data"))], {"Count ${orders}": [final("sql", query="SELECT COUNT(*) FROM orders")]})
    assert orchestrator.run("Count ${orders}", shop).tasks[0].value == 36


def test_a_follow_up_is_planned_with_the_goals_before_it(small, shop):
    query = [final("sql", query="SELECT COUNT(*) FROM customers")]
    endpoint = small([cut(("How many customers?", "data"))], {"How many": query})
    for request in ("customers?", "and again?"):
        orchestrator.run(request, shop, conversation="c")
    assert (
        sent(endpoint, "plan")[1]["messages"][-1]["content"] == "Already answered: How many customers?\nNow: and again?"
    )


def test_a_querys_error_is_handed_back(small, shop):
    queries = [final("sql", query="SELECT SUM(qty) FROM orders"), final("sql", query=RETURNED)]
    endpoint = small(goals={"Count": queries}, loose=True)
    assert give("Count the returned", "analyst", shop).tasks[0].value == 4
    assert "Error: There is no column 'qty'" in asked(endpoint.requests[1])


@pytest.mark.parametrize(
    ("goal", "query", "doubt"),
    [
        ("How many customers?", "SELECT COUNT(*) FILTER (city <> 'Gozo') FROM customers", "given “Gozo”"),
        ("What did the cafe spend?", "SELECT SUM(total) FROM orders WHERE customer_id = 7", "given “7”"),
        ("How many orders in 2025?", "SELECT COUNT(*) FROM orders", "takes account of “2025”"),
        ("Which is dearest?", "SELECT name, MAX(price) FROM products GROUP BY name LIMIT 1", "no ORDER BY"),
        ("Spent?", "SELECT SUM(price) FROM products p JOIN orders o ON p.product_id = o.product_id", "joins orders"),
        ("How many orders are lost?", "SELECT COUNT(*) FROM orders WHERE status = 'lost'", "no row matches"),
    ],
)
def test_a_doubt_is_handed_back_once_and_then_marked(small, shop, goal, query, doubt):
    endpoint = small(goals={goal: [final("sql", query=query)]}, loose="JOIN" in query)
    (result,) = give(goal, "analyst", shop).tasks
    assert (result.status, result.grounded, len(endpoint.requests)) == ("completed", False, 2)
    assert doubt in result.doubts[0]
    assert doubt in asked(endpoint.requests[1])


def test_a_further_filter_that_nobody_mentioned_is_marked_and_not_handed_back(small, shop):
    query = "SELECT SUM(total) FROM orders WHERE customers.country = 'Spain' AND status = 'open'"
    endpoint = small(goals={"Spain": [final("sql", query=query)], "classification": [{"words": "not its words"}]})
    (result,) = give("Spain's total, whatever the status?", "analyst", shop).tasks
    assert result.doubts == ["the query also filters on “open”, which nobody mentioned"]
    assert len(sent(endpoint, "decision")) == 1


def test_a_mended_query_leaves_no_doubt_and_a_value_may_come_from_the_evidence(small, shop):
    queries = [final("sql", query=RETURNED.replace("returned", "退回")), final("sql", query=RETURNED)]
    small(goals={"有多少": queries, "classification": [{"words": "退回"}]})
    (result,) = give("有多少订单被退回？", "analyst", shop).tasks
    assert (result.value, result.grounded) == (4, True)


def test_a_quote_is_one_of_the_sentences_found_and_a_part_left_out_is_handed_back(small, shop):
    endpoint = small(goals={"What": [act("finish", answer=[FEE]), act("finish", answer=[FEE, WRAPPING])]})
    (result,) = give("What is the restocking fee, and what does gift wrapping cost?", "researcher", shop).tasks
    assert (result.value, result.grounded) == ([FEE, WRAPPING], True)
    assert not schema_of(endpoint.requests[0]).is_valid(act("finish", answer=["The fee is 5 euros."]))


def test_a_calculation_with_one_figure_looks_the_other_up(small, shop):
    small(goals={"What": [final("calculate", expression="8 * 2.25")]})
    (result,) = give("What does wrapping 8 orders cost?", "calculator", shop).tasks
    assert (result.value, result.grounded) == (18, True)
    assert {source.name for source in result.sources} == {"calculate", "pricing.md"}


def test_an_invented_operand_leaves_the_result_unsupported(small):
    small(goals={"What": [final("calculate", expression="8 * 37")]})
    assert give("What do 8 cost?", "calculator").tasks[0].unsupported == ["296"]


@capability
def reading(furnace: int, day: date, unit: str = "C") -> dict:
    """Get a furnace's temperature."""
    return {"day": day, "degrees": 1200 + furnace}


@capability(effect="write")
def mail(to: str, text: str) -> str:
    """Send a message."""
    return f"Sent to {to}"


def test_functions_are_called_together_and_the_model_answers_from_their_results(small):
    both = calls(act("reading", furnace=1, day="today"), act("reading", furnace=1, day="yesterday"))
    endpoint = small(goals={"对比": [both, calls(act("finish", answer="都是1201。"))]})
    (result,) = give("对比一号炉", "assistant", capabilities=[reading]).tasks
    assert (result.value, result.doubts) == ("都是1201。", [])
    assert "reading(furnace, day, unit?): Get a furnace's temperature." in asked(endpoint.requests[0])
    assert not schema_of(endpoint.requests[0]).is_valid(calls(act("finish", answer="1200")))


@pytest.mark.parametrize(
    ("made", "missing"),
    [
        (calls(act("reading", furnace=7, day="today")), "Furnace"),
        (calls(act("mail", to="ines@example.com", text="Sorry for the delay."), final=True), "To"),
    ],
)
def test_a_number_or_an_address_from_nowhere_is_asked_for(small, made, missing):
    small(goals={"Tell": [made]})
    (question,) = give("Tell Ines how hot it is", "assistant", capabilities=[reading, mail]).pending
    assert (question.kind, f"I need: {missing}." in question.text) == ("clarification", True)


@pytest.mark.parametrize(
    ("said", "day", "is_known"),
    [
        ("15. März 2024", "2024-03-15", True),
        ("2024年3月", "2024-03-31", True),
        ("3月15日", f"{date.today().year}-03-15", True),
        ("15 March", f"{date.today().year}-03-15", True),
        ("15 March", "2019-03-15", False),
        ("昨天", "2019-01-01", False),
    ],
)
def test_a_date_must_have_been_said(small, said, day, is_known):
    small(goals={"Furnace": [calls(act("reading", furnace=1, day=day))]})
    run = give(f"Furnace 1, {said}", "assistant", capabilities=[reading])
    assert (run.status != "waiting") == is_known


def test_an_optional_param_and_a_composed_message_are_never_dropped(small):
    @capability(effect="write")
    def refund(order: int, note: str, amount: float | None = None) -> None:
        """Refund an order, or a part of it."""

    params = {"order": 1042, "note": "您的订单1042已退款。", "amount": 40}
    small(goals={"退": [calls(act("refund", **params), final=True)]})
    assert give("退还订单1042的一半", "assistant", capabilities=[refund]).pending[0].params == params


def test_a_word_from_nowhere_is_doubted(small):
    small(
        goals={
            "How": [calls(act("reading", furnace=2, day="today", unit="kelvin")), calls(act("finish", answer="1202"))]
        }
    )
    assert "“kelvin”" in give("How hot is 2?", "assistant", capabilities=[reading]).tasks[0].doubts[0]


@pytest.mark.parametrize(
    ("verdict", "status", "value"), [("approve", "completed", "Sent to a@b.c"), ("deny", "failed", None)]
)
async def test_a_side_effects_own_result_is_the_answer(small, verdict, status, value):
    endpoint = small(goals={"Greet": [calls(act("mail", to="a@b.c", text="Hello there."), final=True)]})
    async with Orchestrator(capabilities=[mail]) as library:
        (question,) = (await library.run("Greet a@b.c", plan=plan(task("t", "assistant", "${request}")))).pending
        (result,) = (await getattr(library, verdict)(question.id)).tasks
    assert (result.status, result.value, len(endpoint.requests)) == (status, value, 1)


async def test_a_doubt_about_a_side_effect_marks_it_and_asks_nothing_again(small):
    endpoint = small(goals={"Greet": [calls(act("mail", to="a@b.c", text="Hello there."), final=True)]})
    async with Orchestrator(capabilities=[mail]) as library:
        run = await library.run("Greet a@b.c and room 8", plan=plan(task("t", "assistant", "${request}")))
        (result,) = (await library.approve(run.pending[0].id)).tasks
    assert (result.value, result.doubts) == ("Sent to a@b.c", ["no call takes account of “8”"])
    assert len(endpoint.requests) == 1


async def test_a_denied_call_does_not_hide_the_one_beside_it(small):
    both = [act("mail", to=to, text="Hello there.") for to in ("a@b.c", "d@e.f")]
    small(goals={"Greet": [calls(*both, final=True)]})
    async with Orchestrator(capabilities=[mail]) as library:
        run = await library.run("Greet a@b.c and d@e.f", plan=plan(task("t", "assistant", "${request}")))
        first, second = sorted(run.pending, key=lambda question: question.params["to"])
        await library.deny(first.id)
        run = await library.approve(second.id)
    assert [(e.params["to"], e.outcome) for e in run.effects] == [("a@b.c", "denied"), ("d@e.f", "made")]
    assert (run.tasks[0].value, run.tasks[0].status) == ("Sent to d@e.f", "failed")


def test_a_text_that_the_schema_cut_off_is_not_taken_for_an_answer(small):
    small(goals={"Sum": [act("finish", answer="word " * 200), act("finish", answer="Short.")]})
    assert give("Sum up", "poet", specialists=[Specialist("poet", description="Sums up.")]).tasks[0].value == "Short."


def test_a_typed_result_is_constrained_by_its_schema(small):
    output = {"type": "object", "properties": {"topic": {"enum": ["bug", "bill"]}}, "required": ["topic"]}
    clerk = Specialist("clerk", description="Sorts.", instructions="Name the topic.", output=output)
    endpoint = small(goals={"It crashes": [act("finish", answer={"topic": "bug"})]})
    assert give("It crashes", "clerk", specialists=[clerk]).tasks[0].value == {"topic": "bug"}
    assert "Name the topic." in asked(endpoint.requests[0])
    assert not schema_of(endpoint.requests[0]).is_valid(act("finish", answer={"topic": "other"}))
