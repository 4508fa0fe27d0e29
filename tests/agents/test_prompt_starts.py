"""Providers cache a prompt by its start, so what is the same across steps, tasks and runs comes first."""

import pytest

import orchestrator
from tests.script import call, finish, kind_of, plan, task

REQUESTS = ["Calculate the arithmetic expression 20 + 22", "Search the documents for the returns policy"]


@pytest.fixture
def sent(model, shop):
    """The bodies of two runs that match different specialists, by the name of their schema."""
    steps = [call("calculate", expression="20 + 22"), call("calculate", expression="22 + 20"), finish("Done.")]
    bodies = {"plan": [], "decision": []}
    for request in REQUESTS:
        goals = {f"{request}, {turn}": list(steps) for turn in ("once", "again")}
        endpoint = model(plan(*(task(f"t{n}", "calculator", goal) for n, goal in enumerate(goals))), goals=goals)
        assert orchestrator.run(request, shop).status == "completed"
        for body in endpoint.requests:
            bodies[kind_of(body)].append(body)
    return bodies


@pytest.mark.parametrize(("name", "count"), [("plan", 2), ("decision", 12)])
def test_the_schema_and_the_system_turn_are_the_same_for_every_request_task_and_step(sent, name, count):
    starts = [repr((body["response_format"], body["messages"][0])) for body in sent[name]]
    assert starts == starts[:1] * count


def test_a_step_only_adds_to_the_prompt_of_the_step_before(sent):
    turns = [body["messages"][-1]["content"] for body in sent["decision"]]
    first, second, third = (turn.rpartition("Steps left")[0] for turn in turns if f"{REQUESTS[0]}, once" in turn)
    assert (second.startswith(first), third.startswith(second), first != second != third) == (True, True, True)
