"""The work that every contender does: one plan, then 8 tasks at once, each a model call, a tool and a model call."""

import zlib
from collections import Counter
from collections.abc import Awaitable, Callable

from pydantic import BaseModel

TASKS = 8
MODEL_CALLS = 1 + 2 * TASKS
CALLS_IN_A_ROW = 3
"""The critical path."""
MODEL = "scripted"
PLANNER = "Split the request into tasks for the clerk, one for each part."
CLERK = "Look the part up, and say how many are in stock."

Perform = Callable[[str], Awaitable[list[str]]]
"""Takes a request, and gives each task's answer, in the plan's order."""

looked_up: Counter[str] = Counter()


class Task(BaseModel):
    id: str
    agent: str
    goal: str
    needs: list[str]


class Plan(BaseModel):
    tasks: list[Task]


async def stock(part: str) -> int:
    """Count the units of a part that are in stock.

    Args:
        part: The part's code.
    """
    looked_up[part] += 1
    return units(part)


def units(part: str) -> int:
    return 100 + zlib.crc32(part.encode()) % 900


def parts(run: int) -> list[str]:
    """No two runs ask the same, so no cache of replies can help."""
    return [f"P{run}N{task}" for task in range(TASKS)]


def request(run: int) -> str:
    return f"How many of each of these parts are in stock: {', '.join(parts(run))}?"


def answer(count: int | str) -> str:
    return f"There are {count} in stock."
