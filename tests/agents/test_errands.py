"""Which stretch of a request goes to each call of a user's function, under a small model."""

import pytest

from orchestrator import Orchestrator, capability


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
async def test_all_that_is_said_for_a_call_goes_to_it(model, write, asked, goals):
    write("orchestrator.toml", "[models.scripted]\nguided = true")
    model()
    async with Orchestrator(capabilities=[tide_table, find_mooring, boat_hire]) as desk:
        plan = await desk.plan(asked)
    assert [task.goal for task in plan.tasks] == (goals or [asked])
