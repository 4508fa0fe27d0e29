"""pydantic-ai: two agents, made once and joined by code. It traces nothing unless it is asked to."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import pydantic_ai
from pydantic_ai import Agent, NativeOutput
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.overhead.contenders import client
from benchmarks.overhead.workload import CLERK, MODEL, PLANNER, Perform, Plan, stock


@asynccontextmanager
async def plain(url: str, folder: Path) -> AsyncIterator[Perform]:
    async def perform(request: str) -> list[str]:
        plan = (await planner.run(request)).output
        return [result.output for result in await asyncio.gather(*(clerk.run(task.goal) for task in plan.tasks))]

    pydantic_ai.BANNER_ENABLED = False
    async with client(url) as openai:
        model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=openai))
        planner = Agent(model, instructions=PLANNER, output_type=NativeOutput(Plan))
        clerk = Agent(model, instructions=CLERK, tools=[stock])
        yield perform
