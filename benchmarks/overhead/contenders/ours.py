"""Orchestrator through its public API, with its journal in SQLite and every setting at its default."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.overhead.workload import CLERK, MODEL, Perform, stock
from orchestrator import Orchestrator, Specialist, capability


@asynccontextmanager
async def journaled(url: str, folder: Path) -> AsyncIterator[Perform]:
    os.environ.update(OPENAI_BASE_URL=url, ORCHESTRATOR_CACHE_DIR=str(folder / "cache"))
    clerk = Specialist(
        "clerk", description="Knows the stock.", instructions=CLERK, capabilities=[capability(effect="read")(stock)]
    )
    async with Orchestrator(model=MODEL, specialists=[clerk], database_url=f"sqlite:///{folder}/journal.db") as ours:

        async def perform(request: str) -> list[str]:
            run = await ours.run(request)
            return [str(task.value) for task in run.tasks if task.grounded]

        yield perform
