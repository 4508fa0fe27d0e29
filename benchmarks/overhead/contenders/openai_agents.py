"""openai-agents: two agents, made once and joined by code, with tracing off."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from agents import Agent, AgentOutputSchema, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled

from benchmarks.overhead.contenders import client
from benchmarks.overhead.workload import CLERK, MODEL, PLANNER, Perform, Plan, stock


@asynccontextmanager
async def plain(url: str, folder: Path) -> AsyncIterator[Perform]:
    async def perform(request: str) -> list[str]:
        plan = (await Runner.run(planner, request)).final_output
        results = await asyncio.gather(*(Runner.run(clerk, task.goal) for task in plan.tasks))
        return [result.final_output for result in results]

    set_tracing_disabled(True)
    async with client(url) as openai:
        model = OpenAIChatCompletionsModel(MODEL, openai)
        # Given the bare type, it would build the schema again for each run.
        planner = Agent("planner", instructions=PLANNER, model=model, output_type=AgentOutputSchema(Plan))
        clerk = Agent("clerk", instructions=CLERK, model=model, tools=[function_tool(stock)])
        yield perform
