"""Answers one request with one peer. It runs in the peers' environment, and imports nothing of ours.

It reads the job as a line of JSON, writes a line once the agent is built, and then writes the answer or the error.
The model and the tools are at the job's loopback address.
"""

import json
import sys
from collections.abc import Callable
from urllib.request import urlopen

PROMPT = (
    "Answer every part of the user's request. Get each fact from the tools, and never guess one. "
    "If a call fails, correct it and try again."
)


class ToolError(Exception):
    pass


def call(url: str, action: str, /, **params: object) -> object:
    with urlopen(url, json.dumps({"action": action, "params": params}).encode()) as response:
        result = json.load(response)
    if "error" in result:
        raise ToolError(result["error"])
    return result["value"]


def langgraph(url: str, tools: list[dict], tables: str, instructions: str) -> Callable[[str], str]:
    from langchain.agents import create_agent
    from langchain_core.tools import StructuredTool
    from langchain_openai import ChatOpenAI

    def served(action: str) -> Callable[..., str]:
        def function(**params: object) -> str:
            try:
                return json.dumps(call(url, action, **params), ensure_ascii=False)
            except ToolError as error:  # Raised, it would end the run.
                return f"Error: {error}"

        return function

    # The tables go with `sql`, the last tool, so that all before them stays cached from folder to folder.
    offered = [
        StructuredTool(
            name=tool["name"],
            description=tool["description"] + f"\n{tables}" * (tool["name"] == "sql"),
            args_schema=tool["parameters"],
            func=served(tool["name"]),
        )
        for tool in tools
    ]
    model = ChatOpenAI(model="embedded", base_url=url, api_key="none", timeout=3_600)
    agent = create_agent(model, offered, system_prompt=f"{PROMPT}\n{instructions}".strip())
    return lambda request: agent.invoke({"messages": [{"role": "user", "content": request}]})["messages"][-1].text


def smolagents(url: str, tools: list[dict], tables: str, instructions: str) -> Callable[[str], str]:
    """CodeAgent is the class that its docs advise for problems of several steps, and use for text-to-SQL."""
    from smolagents import CodeAgent, LogLevel, OpenAIModel, Tool

    class Served(Tool):
        skip_forward_signature_validation = True

        def __init__(self, tool: dict) -> None:
            super().__init__()
            self.name, self.description = tool["name"], tool["description"]
            self.output_type = "array" if self.name == "sql" else "any"
            self.inputs = {
                name: {"type": spec.get("type", "any"), "description": spec.get("description", "")}
                for name, spec in tool["parameters"]["properties"].items()
            }

        def forward(self, *values: object, **params: object) -> object:
            return call(url, self.name, **dict(zip(self.inputs, values, strict=False)), **params)

    model = OpenAIModel("embedded", api_base=url, api_key="none", client_kwargs={"timeout": 3_600})
    # Its instructions end its long system prompt, so that all before them stays cached from folder to folder.
    told = "\n".join(filter(None, [PROMPT, instructions, tables]))
    agent = CodeAgent([*map(Served, tools)], model, instructions=told, verbosity_level=LogLevel.OFF)
    return lambda request: str(agent.run(request))


PEERS = {"langgraph": langgraph, "smolagents": smolagents}

if __name__ == "__main__":
    channel, sys.stdout = sys.stdout, sys.stderr
    job = json.loads(sys.stdin.readline())
    request = job.pop("request")
    answer = PEERS[job.pop("peer")](**job)
    print("{}", file=channel, flush=True)
    try:
        result = {"answer": answer(request)}
    except Exception as error:
        result = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(result), file=channel, flush=True)
