"""Starts each task the moment that its own needs have finished."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

import anyio

from orchestrator.engine.session import Session
from orchestrator_agents.runtime import Waiting
from orchestrator_contracts.graph import needs_of
from orchestrator_contracts.plan import Task
from orchestrator_contracts.results import TaskResult


async def schedule(
    tasks: Sequence[Task],
    results: dict[str, TaskResult],
    perform: Callable[[Task], Awaitable[TaskResult | Waiting]],
    session: Session,
) -> None:
    """Fill `results`, and return when nothing more can run. Tasks left out wait for a person, or need one that does."""
    questions = session.questions
    unmet = {task.id: set(needs_of(task)) - results.keys() for task in tasks}
    followers = defaultdict(list)
    for task in tasks:
        for need in unmet[task.id]:
            followers[need].append(task)
    parked: list[Task] = []

    async def run(task: Task) -> None:
        received = questions.received
        session.running.add(task.id)
        outcome = await perform(task)
        session.running.remove(task.id)
        if isinstance(outcome, Waiting):
            parked.append(task)
            if questions.received != received:
                wake()
            return
        results[task.id] = outcome
        for follower in followers[task.id]:
            unmet[follower.id].remove(task.id)
            if not unmet[follower.id]:
                group.start_soon(run, follower)

    def wake() -> None:
        """A task that is performed again reads its past from the journal, and goes on from there."""
        while parked:
            group.start_soon(run, parked.pop(0))

    try:
        async with anyio.create_task_group() as group:
            questions.on_receive = wake
            ready = [task for task in tasks if not unmet[task.id]]
            session.running.update(task.id for task in ready)
            for task in ready:
                group.start_soon(run, task)
                # So that the first request is on its way while the others are still being written.
                await anyio.lowlevel.checkpoint()
    finally:
        parked.clear()
