import json

import orchestrator
from orchestrator import Orchestrator, Records, capability
from tests.script import call, direct, finish, kind_of, plan, task, text_of

RETURNED = "SELECT COUNT(*) FROM orders WHERE status = 'returned'"
THREE_PARTS = plan(
    task("count", "analyst", "Count the returned orders"),
    task("fee", "researcher", "Find the restocking fee"),
    task("cost", "calculator", "Multiply them", "count", "fee"),
)
GOALS = {
    "Count the returned orders": [call("sql", query=RETURNED), finish(4)],
    "Find the restocking fee": [call("search_documents", query="restocking fee"), finish("It is 4.50 euros.")],
    "Multiply them": [call("calculate", expression="4 * 4.50"), finish("18.00 euros")],
}


def test_a_three_part_request_is_planned_executed_and_merged(model, shop):
    endpoint = model(THREE_PARTS, goals=GOALS)
    run = orchestrator.run("Returns, fee, cost?", shop)
    assert run.status == "completed"
    assert run.answer.split("\n\n") == [
        "Count the returned orders: 4 [orders.csv]",
        "Find the restocking fee: It is 4.50 euros. [returns.md]",
        "Multiply them: 18.00 euros [calculate]",
    ]
    assert [task.grounded for task in run.tasks] == [True, True, True]
    assert [source.excerpt for source in run.sources] == [
        RETURNED,
        "The restocking fee is 4.50 euros for each returned order.",
        "4 * 4.50",
    ]
    assert (run.usage.model_calls, run.usage.capability_calls, run.usage.total_tokens) == (7, 3, 840)
    assert not any("tools" in body for body in endpoint.requests)
    assert "private thought" not in run.model_dump_json()
    assert Records().messages(run.run_id, kind="decision")[0].payload.thought == "A private thought."


def test_an_executor_sees_its_goal_its_inputs_and_its_manuals_only(model, shop):
    endpoint = model(THREE_PARTS, goals=GOALS)
    orchestrator.run("Returns, fee, cost?", shop)
    prompts = [text_of(body) for body in endpoint.requests if kind_of(body) == "decision"]
    analyst = next(text for text in prompts if "Goal: Count" in text)
    assert all(part in analyst for part in ("## sql", "Use: ", "Don't use: ", "Params: ", "Example: ", "customer_id"))
    assert not any(part in analyst for part in ("Multiply them", "restocking", "## calculate"))
    assert "It is 4.50 euros." in prompts[-1]


def test_a_bad_graph_goes_back_with_all_its_errors(model):
    bad = plan(task("a", "wizard", "A", "b"), task("b", "calculator", "B", "a", "nowhere"))
    endpoint = model((bad, plan(direct("a", "calculate", expression="2 + 3"))))
    run = orchestrator.run("Add 2 and 3")
    assert (run.status, run.tasks[0].value) == ("completed", 5)
    correction = endpoint.requests[1]["messages"][-1]
    assert correction["role"] == "user"
    assert all(word in correction["content"] for word in ("wizard", "nowhere", "cycle"))


def test_a_planner_that_never_mends_its_graph_fails_the_run(model):
    endpoint = model(plan(task("a", "wizard", "A")))
    run = orchestrator.run("Anything")
    assert (run.status, run.tasks, len(endpoint.requests)) == ("failed", [], 3)
    assert "unknown specialist 'wizard'" in run.answer


def test_a_replan_keeps_finished_work_and_never_reuses_an_id(model):
    calls = []

    @capability
    def rate() -> int:
        calls.append(1)
        return 6

    kept = direct("a", "rate")
    second = plan(
        kept, direct("b", "calculate", expression="${a} / 2"), direct("c", "calculate", expression="${b} + 2")
    )
    endpoint = model(plan(kept, direct("b", "calculate", expression="${a} / 0"), second["tasks"][2]), second)
    run = orchestrator.run("Halve the rate and add 2", capabilities=[rate])
    assert [(t.id, t.status, t.superseded, t.value) for t in run.tasks] == [
        ("a", "completed", False, 6),
        ("b", "failed", True, None),
        ("c", "skipped", True, None),
        ("b_2", "completed", False, 3),
        ("c_2", "completed", False, 5),
    ]
    assert (run.status, run.gaps, calls) == ("completed", [], [1])
    assert "zero" in text_of(endpoint.requests[1])


def test_replanning_is_bounded_and_hides_no_gap(model):
    broken = [direct(name, "calculate", expression="1 / 0") for name in "ab"]
    endpoint = model(plan(*broken), plan(direct("c", "calculate", expression="1 / 2")) | {"replaces": ["a"]})
    run = orchestrator.run("Two things")
    assert (run.status, len(run.gaps), len(endpoint.requests)) == ("partial", 1, 2)
    endpoint = model(plan(*broken))
    assert (orchestrator.run("Two things").status, len(endpoint.requests)) == ("failed", 2)


def test_a_given_plan_is_never_replanned(model):
    endpoint = model()
    run = orchestrator.run("Divide", plan=plan(direct("a", "calculate", expression="1 / 0")))
    assert (run.status, endpoint.requests) == ("failed", [])


async def test_a_plan_can_be_made_without_running_it_and_run_later(model, shop):
    endpoint = model(THREE_PARTS, goals=GOALS)
    async with Orchestrator(shop) as o:
        planned = await o.plan("Returns, fee, cost?")
        assert (len(endpoint.requests), planned.usage.capability_calls) == (1, 0)
        assert (await o.run("Again", plan=json.loads(planned.answer))).status == "completed"


def test_a_follow_up_sees_its_own_conversation_only_and_a_bounded_part_of_it(model):
    endpoint = model(plan(direct("a", "calculate", expression="40 + 2")))
    orchestrator.run("A secret of another conversation", conversation="theirs")
    for turn in range(20):
        orchestrator.run(f"Turn <{turn}> " + "padding " * 200, conversation="mine")
    orchestrator.run("and for France?", conversation="mine")
    text = text_of(endpoint.requests[-1])
    assert all(part in text for part in ("Turn <19>", "Turn <8>", "42", "and for France?"))
    assert not any(part in text for part in ("secret", "Turn <2>"))
    assert len(text) < len(text_of(endpoint.requests[0])) + 5_000
    orchestrator.run("No conversation")
    assert "Turn <" not in text_of(endpoint.requests[-1])
