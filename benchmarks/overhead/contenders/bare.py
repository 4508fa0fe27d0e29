"""The openai client and a hand-written loop: what the calls cost with no framework."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from benchmarks.overhead.contenders import client
from benchmarks.overhead.workload import CLERK, MODEL, PLANNER, Perform, Plan, stock

_PLAN: Any = {"type": "json_schema", "json_schema": {"name": "Plan", "schema": Plan.model_json_schema()}}
_PARAMS = {"type": "object", "properties": {"part": {"type": "string"}}, "required": ["part"]}
_TOOL: Any = {"type": "function", "function": {"name": "stock", "description": stock.__doc__, "parameters": _PARAMS}}


@asynccontextmanager
async def plain(url: str, folder: Path) -> AsyncIterator[Perform]:
    async def work(goal: str) -> str:
        messages: list[Any] = [{"role": "system", "content": CLERK}, {"role": "user", "content": goal}]
        while True:
            reply = await openai.chat.completions.create(model=MODEL, messages=messages, tools=[_TOOL])
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message)
            for call in message.tool_calls:
                result = await stock(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})

    async def perform(request: str) -> list[str]:
        messages: list[Any] = [{"role": "system", "content": PLANNER}, {"role": "user", "content": request}]
        reply = await openai.chat.completions.create(model=MODEL, messages=messages, response_format=_PLAN)
        plan = Plan.model_validate_json(reply.choices[0].message.content)
        return await asyncio.gather(*(work(task.goal) for task in plan.tasks))

    async with client(url) as openai:
        yield perform
