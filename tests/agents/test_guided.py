"""What code does for a small model. The scripted model only splits requests and picks expressions."""

import pytest

import orchestrator
from orchestrator import Orchestrator, capability
from tests.script import kind_of, text_of


@pytest.fixture
def small(model, write):
    write("orchestrator.toml", "[models.scripted]\nguided = true")

    def start(goals=(), action="calculate", **params):
        decision = {"action": action, "params": params or {"expression": "1 + 1"}}
        return model(handler=lambda body: {"tasks": list(goals)} if kind_of(body) == "plan" else decision)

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
    assert ([task.grounded for task in run.tasks], len(endpoint.requests)) == ([True] * 3, 2)


def test_made_up_goals_are_dropped_and_lost_clauses_restored(small, shop):
    small(["How many products are there?", "What is the harbour tax?", "How many products cost 99?"])
    run = orchestrator.run("How many products are there, and who must approve a refund?", shop)
    assert [task.goal for task in run.tasks] == ["How many products are there?", "who must approve a refund"]


def test_a_calculation_with_a_figure_missing_is_a_gap_and_not_a_guess(small, shop):
    endpoint = small(["How many products are there?", "What would polishing them cost?"])
    run = orchestrator.run("How many products are there, and what would polishing them cost?", shop)
    assert (run.status, len(run.gaps), len(endpoint.requests)) == ("partial", 1, 1)


def test_a_failed_look_up_goes_to_the_other_kind_of_data(small, write):
    write("data/rules.md", "The average weight in Narnia is 12 kg.")
    write("data/parcels.csv", "country,weight\nNarnia,\nPeru,3\nChile,4\n")
    small()
    run = orchestrator.run("Average parcel weight for Narnia", "data")
    assert [(task.agent, task.status) for task in run.tasks] == [("analyst", "failed"), ("researcher", "completed")]


def test_a_follow_up_is_completed_from_the_last_goals(small, shop):
    endpoint = small(["How many customers are in Ireland?"])
    orchestrator.run("How many customers are in Spain?", shop, conversation="c")
    assert orchestrator.run("and for Ireland?", shop, conversation="c").tasks[0].value == 2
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
