"""A small model's branches, fan-outs and look-ups. The model is scripted, and every reply must fit its schema."""

import pytest

from orchestrator import Orchestrator, Specialist, capability
from orchestrator_agents.planner.guided_forms import in_full
from tests.agents.test_guided import act, asked, calls, final, schema_of
from tests.script import kind_of

LATE = "Order 7 is more than 5 days late."
EITHER = [
    {"id": 1, "if": LATE, "goal": "Refund 10% of order 7.", "needs": [], "kind": "act"},
    {"id": 2, "else": True, "goal": "Email an apology for order 7.", "needs": [1], "kind": "act"},
]
SHARE, ADDRESS = "What is 10% of the total of order 7?", "What is the address for order 7?"
GOALS = {
    SHARE: [final("sql", query="SELECT total * 0.1 FROM orders WHERE order_id = 7")],
    ADDRESS: [final("sql", query="SELECT email FROM orders WHERE order_id = 7")],
    "Refund": [
        calls(act("refund", order=7, amount=10)),
        calls(act("refund", order=7, amount=48), act("email", to="made@up.example"), final=True),
    ],
    "Email": [calls(act("email", to="made@up.example")), calls(act("email", to="ann@shop.example"), final=True)],
}


@pytest.fixture
def desk(guided_model, write, tmp_path):
    """Takes the days that each order is late, the plan's tasks, and each goal's replies in turn."""
    write("files/orders.csv", "order_id,total,email\n7,480,ann@shop.example\n8,20,bob@shop.example\n")

    def start(days, tasks, goals):
        @capability
        def shipment(order: int) -> dict:
            return {"order": order, "days_late": days[order], "parcels": 2}

        @capability(effect="write")
        def refund(order: int, amount: float) -> str:
            return f"Refunded {amount:g}"

        @capability(effect="write")
        def email(to: str) -> str:
            return f"Sent to {to}"

        scripts = {goal: list(replies) for goal, replies in goals.items()}

        def said(body):
            last = body["messages"][-1]["content"]
            if kind_of(body) == "classification":
                task = last.partition("Task: ")[2]
                return {"categories": ["analyst" if "List" in task else "logistics" if "late" in task else "care"]}
            if kind_of(body) == "decision":
                script = scripts[next(goal for goal in scripts if f"Goal: {goal}" in asked(body))]
                reply = script.pop(0) if len(script) > 1 else script[0]
                return reply(asked(body)) if callable(reply) else reply
            if "Missing: " in last:
                return {"question": SHARE if "Refund" in last else ADDRESS}
            return {"question": "How many days late is order 7?", "is": "> 5"} if last == LATE else {"tasks": tasks}

        def reply(body):
            schema_of(body).validate(found := said(body))
            return found

        team = [
            Specialist("logistics", description="Tracks.", capabilities=[shipment]),
            Specialist("care", description="Refunds and writes.", capabilities=[refund, email]),
        ]
        return Orchestrator(tmp_path / "files", specialists=team), guided_model(handler=reply)

    return start


def how_late(days):
    return {"How many days": [calls(act("shipment", order=7)), calls(act("finish", answer=days))]}


@pytest.mark.parametrize(
    ("days", "params", "report"),
    [(9, {"order": 7, "amount": 48}, "Refunded 48"), (5, {"to": "ann@shop.example"}, "Sent to ann@shop.example")],
)
async def test_code_compares_and_the_branch_looks_its_values_up(desk, days, params, report):
    orchestrator, endpoint = desk({7: days}, EITHER, GOALS | how_late(days))
    async with orchestrator:
        run = await orchestrator.run("If order 7 is more than 5 days late refund 10%, otherwise apologise.")
        assert [question.params for question in run.pending] == [params]
        run = await orchestrator.approve(run.pending[0].id)
        assert (run.status, report in run.answer, SHARE in run.answer, ADDRESS in run.answer) == (
            "completed",
            True,
            False,
            False,
        )
        assert (await orchestrator.replay(run.run_id)).divergence is None
    choosing = next(body for body in endpoint.requests if "days_late" in body["messages"][-1]["content"])
    assert [schema_of(choosing).is_valid(calls(act("finish", answer=n))) for n in (days, 2, 7)] == [True, True, False]


async def test_a_value_in_doubt_is_asked_of_a_person(desk):
    every_order = {SHARE: [final("sql", query="SELECT SUM(total) * 0.1 FROM orders")]}
    refunds = {
        "Refund": [calls(act("refund", order=7, amount=10)), calls(act("refund", order=7, amount=50), final=True)]
    }
    orchestrator, _ = desk({7: 9}, EITHER[:1], GOALS | how_late(9) | every_order | refunds)
    async with orchestrator:
        run = await orchestrator.run("If order 7 is more than 5 days late refund 10%.")
    assert [(question.kind, "Amount" in question.text) for question in run.pending] == [("clarification", True)]


@pytest.mark.parametrize("where", ["", "WHERE order_id = 7"])
async def test_a_task_is_done_for_each_row_even_if_there_is_one(desk, where):
    def look(prompt):
        order = 8 if "order_id: 8" in prompt or "task: 8" in prompt else 7
        return calls(act("finish", answer="Seen.") if "Result: " in prompt else act("shipment", order=order))

    tasks = [
        {"id": 1, "goal": "List the orders.", "needs": [], "kind": "data"},
        {"id": 2, "each": 1, "goal": "How late is this order?", "needs": [1], "kind": "data"},
    ]
    goals = {"List": [final("sql", query=f"SELECT DISTINCT order_id FROM orders {where}")], "How late": [look]}
    orchestrator, _ = desk({7: 9, 8: 0}, tasks, goals)
    async with orchestrator:
        run = await orchestrator.run("How late is each order?")
    assert [item.item["order_id"] for item in run.tasks[1].items] == ([7] if where else [7, 8])
    assert (run.status, "List the orders" in run.answer) == ("completed", False)


async def test_a_condition_whose_words_another_has_keeps_its_own_test(guided_model):
    conditions = ["The order is not late.", "The order is late.", "The order is late."]
    tasks = [
        {"id": n, "if": words, "goal": "Say so.", "needs": [], "kind": "data"} for n, words in enumerate(conditions)
    ]
    guided_model(handler=lambda body: {"tasks": tasks})
    async with Orchestrator() as orchestrator:
        run = await orchestrator.plan("Say whether the order is late or not.")
    tests = {f"${{{task.id}}}": task.goal for task in run.tasks if not task.when}
    assert ([tests[task.when] for task in run.tasks if task.when], len(tests)) == (conditions, 2)


@pytest.mark.parametrize(
    ("goal", "tasks"), [("How many days late is order 5?", 3), ("Check whether order 5 is late.", 2)]
)
def test_a_question_of_the_users_is_not_taken_for_a_conditions_test(goal, tasks):
    first = {"id": 1, "goal": goal, "needs": [], "kind": "data"}
    second = {"id": 2, "if": "Order 5 is late.", "goal": "Refund order 5.", "needs": [1], "kind": "act"}
    reply, _ = in_full({"tasks": [first, second]}, "How many days late is order 5? If it is late, refund it.")
    assert len(reply["tasks"]) == tasks
