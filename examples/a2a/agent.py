"""A Pydantic AI agent that books rooms, served over A2A. It knows nothing of Orchestrator.

python agent.py [PORT]. With ROOMS_MODEL unset, a stub stands in for its model.
"""

import asyncio
import os
import sys
from collections import defaultdict
from pathlib import Path

import uvicorn
from a2a import types as a2a
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from pydantic import BaseModel
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, ToolOutput, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from starlette.applications import Starlette

HERE = Path(__file__).parent


class Question(BaseModel):
    """Ask for something that the booking needs."""

    text: str


def stub(messages, _):
    """It asks for the day, books with whatever it is told, and reports the booking."""
    last = messages[-1].parts[-1]
    if len(messages) == 1:
        return ModelResponse([ToolCallPart("ask", {"text": "For which day?"})])
    if isinstance(last, ToolReturnPart):
        return ModelResponse([TextPart(last.content)])
    return ModelResponse([ToolCallPart("book", {"day": last.content})])


agent = Agent(
    os.environ.get("ROOMS_MODEL") or FunctionModel(stub),
    instructions="You book meeting rooms. Ask for the day if you lack it.",
    output_type=[str, ToolOutput(Question, name="ask")],
)
agent.instrument = False


@agent.tool_plain
async def book(day: str) -> str:
    """Book a room for a day."""
    with (HERE / "bookings.txt").open("a") as bookings:
        bookings.write(f"{day}\n")
    while (HERE / "hold").exists():  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    return f"Room 12 is booked for {day}."


class Rooms(AgentExecutor):
    def __init__(self):
        self.histories = defaultdict(list)

    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        result = await agent.run(context.get_user_input(), message_history=self.histories[context.task_id])
        self.histories[context.task_id] = result.all_messages()
        if isinstance(result.output, Question):
            await task.requires_input(task.new_agent_message([new_text_part(result.output.text)]))
        else:
            await task.add_artifact([new_text_part(result.output)])
            await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 9100
    card = a2a.AgentCard(
        name="Rooms",
        description="Books meeting rooms.",
        version="1",
        supported_interfaces=[
            {"url": f"http://127.0.0.1:{port}", "protocol_binding": "JSONRPC", "protocol_version": "1.0"}
        ],
        capabilities={},
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[{"id": "book", "name": "Book", "description": "Reserves a room for a day.", "tags": ["rooms"]}],
    )
    handler = DefaultRequestHandler(Rooms(), InMemoryTaskStore(), card)
    uvicorn.run(Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/")), port=port)
