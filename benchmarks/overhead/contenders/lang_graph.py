"""LangGraph: a planner node sends each task to a subgraph of a model and its tools. LangSmith is off by default.

The subgraph inherits the checkpointer, so each model call and tool call is saved, as it is in Orchestrator's journal.
Durability is the default, "async", in which a step doesn't wait for the checkpoint of the one before.
"""

import operator
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, TypedDict
from uuid import uuid4

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send
from openai import DefaultAioHttpClient

from benchmarks.overhead.workload import CLERK, MODEL, PLANNER, Perform, Plan, stock


class State(TypedDict):
    request: str
    goals: list[str]
    answers: Annotated[list[str], operator.add]


@asynccontextmanager
async def plain(url: str, folder: Path, checkpointer: AsyncSqliteSaver | None = None) -> AsyncIterator[Perform]:
    async def perform(request: str) -> list[str]:
        return (await graph.ainvoke({"request": request}, {"configurable": {"thread_id": uuid4().hex}}))["answers"]

    async with DefaultAioHttpClient() as http:
        model = ChatOpenAI(model=MODEL, base_url=url, api_key="none", http_async_client=http)
        graph = _graph(model).compile(checkpointer=checkpointer)
        yield perform


@asynccontextmanager
async def checkpointed(url: str, folder: Path) -> AsyncIterator[Perform]:
    async with (
        AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as checkpointer,
        plain(url, folder, checkpointer) as perform,
    ):
        yield perform


def _graph(model: ChatOpenAI) -> StateGraph:
    planner, clerk = model.with_structured_output(Plan), _clerk(model).compile()

    async def plan(state: State) -> dict[str, Any]:
        planned = await planner.ainvoke([SystemMessage(PLANNER), HumanMessage(state["request"])])
        return {"goals": [task.goal for task in planned.tasks]}

    async def assign(state: State) -> list[Send]:
        return [Send("work", {"messages": [HumanMessage(goal)]}) for goal in state["goals"]]

    async def work(state: MessagesState) -> dict[str, Any]:
        return {"answers": [(await clerk.ainvoke(state))["messages"][-1].content]}

    graph = StateGraph(State).add_node(plan).add_node(work)
    return graph.add_edge(START, "plan").add_conditional_edges("plan", assign, ["work"])


def _clerk(model: ChatOpenAI) -> StateGraph:
    tools = [tool(stock, parse_docstring=True)]
    with_tools = model.bind_tools(tools)

    async def decide(state: MessagesState) -> dict[str, Any]:
        return {"messages": [await with_tools.ainvoke([SystemMessage(CLERK), *state["messages"]])]}

    async def route(state: MessagesState) -> str:
        """Async, since LangGraph sends a plain function to a thread."""
        return tools_condition(state)

    graph = StateGraph(MessagesState).add_node(decide).add_node("tools", ToolNode(tools))
    return graph.add_edge(START, "decide").add_conditional_edges("decide", route).add_edge("tools", "decide")
