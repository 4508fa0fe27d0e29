"""Which stretch of a request goes to each call of a user's function, under a small model."""

import pytest

from orchestrator import Orchestrator, capability


@pytest.fixture(autouse=True)
def endpoint(guided_model):
    return guided_model()


@capability
def tide_table(port: str, days: int = 1, unit: str = "m") -> str:
    """Get the times of high tide."""
    return f"{port} {days} {unit}"


@capability
def find_mooring(port: str, depth: int = 2) -> str:
    """Find a free mooring for a boat, with its daily cost."""
    return f"{port} {depth}"


@capability
def boat_hire(name: str, cost: int = 0) -> str:
    """Look for a boat to hire. It should not exceed a daily cost."""
    return f"{name} {cost}"


@pytest.mark.parametrize(
    ("asked", "goals"),
    [
        (
            "Get the tide table for Oban and for Mull.",
            ["Get the tide table for Oban", "Get the tide table for Mull."],
        ),
        ("Get the tide table at 'Skye: Boat Hire Pier' for 2 days.", None),
        ("Get the tide table at 'Sail, and Find a Mooring'.", None),
        ("Get the tide table in Oban, in the 'metres' unit.", None),
        ("Get the tide table at Oban. Also, I want the unit of the table to be 'feet' and the days to be 3.", None),
        ("Find a mooring at Oban, and it should not exceed 40 a day.", None),
        ("My boat is at Oban. Can you get the tide table there?", None),
        (
            "My boat needs a mooring at Oban. Get the tide table for Mull.",
            ["My boat needs a mooring at Oban.", "Get the tide table for Mull."],
        ),
        (
            "Find a mooring at Oban. Then use the same search to find a mooring at Mull.",
            ["Find a mooring at Oban.", "Then use the same search to find a mooring at Mull."],
        ),
    ],
)
async def test_all_that_is_said_for_a_call_goes_to_it(asked, goals):
    async with Orchestrator(capabilities=[tide_table, find_mooring, boat_hire]) as desk:
        plan = await desk.plan(asked)
    assert [task.goal for task in plan.tasks] == (goals or [asked])


@capability(effect="write")
def pay_invoice(invoice: int) -> str:
    """Pay an invoice."""
    return f"paid {invoice}"


@capability(effect="write")
def set_heater(cabin: str, degrees: int) -> str:
    """Set the heater of a cabin."""
    return f"{cabin} {degrees}"


@pytest.mark.parametrize(
    "asked",
    [
        "Invoice 7 has to be paid. What is the tide table there?",
        "Pay invoice 7. Also the invoice 8 must be paid.",
        "I want the fore heater to be 20 and the aft heater to be 18.",
        "Set the heater to 20 in the fore cabin, in the aft cabin to 18.",
    ],
)
async def test_a_side_effect_is_not_swallowed_by_its_neighbour(asked):
    async with Orchestrator(capabilities=[tide_table, pay_invoice, set_heater]) as desk:
        plan = await desk.plan(asked)
    assert len(plan.tasks) == 2


async def test_a_fragment_is_not_made_into_a_second_order():
    async with Orchestrator(capabilities=[pay_invoice]) as desk:
        plan = await desk.plan("Pay invoice 7 by Friday and by card.")
    assert sum("Pay" in task.goal for task in plan.tasks) == 1


@pytest.mark.parametrize(
    "asked", ["I might pay invoice 7.", "I don't want to pay invoice 7.", "I'll pay invoice 7 myself."]
)
async def test_a_side_effect_that_is_not_ordered_is_not_offered(endpoint, asked):
    async with Orchestrator(capabilities=[pay_invoice]) as desk:
        run = await desk.run(asked)
    assert ("no plain order" in run.answer, run.pending, endpoint.requests) == (True, [], [])
