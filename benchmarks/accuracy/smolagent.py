"""Answers one request with smolagents' CodeAgent, which needs no native tool calls. It runs in the peer's environment.

The model and the tools are at the loopback address in its argument. The request comes on standard input.
"""

import json
import sys
from urllib.request import urlopen

from smolagents import CodeAgent, OpenAIServerModel, tool

URL = sys.argv[1]
MAX_STEPS = 3  # and one more call, for its final answer


def call(action: str, **params: str) -> object:
    with urlopen(URL, json.dumps({"action": action, "params": params}).encode()) as response:
        result = json.load(response)
    if result["error"]:
        raise ValueError(result["error"])
    return result["value"]


@tool
def sql(query: str) -> list:
    """Count, total, rank, list or look up rows in the tables of the user's files. Returns a list of dicts.

    Args:
        query: One SELECT, in DuckDB's SQL.
    """
    return call("sql", query=query)


@tool
def search_documents(query: str) -> list:
    """Find the passages of the documents that best match some words. Use it to look up a fact, rule or rate.

    Args:
        query: Words that the passage would hold.
    """
    return call("search_documents", query=query)


@tool
def calculate(expression: str) -> float:
    """Work out arithmetic exactly.

    Args:
        expression: Numbers with + - * / ( ) and P%.
    """
    return call("calculate", expression=expression)


if __name__ == "__main__":
    model = OpenAIServerModel("embedded", api_base=URL, api_key="none", client_kwargs={"timeout": 3_600})
    agent = CodeAgent([sql, search_documents, calculate], model, max_steps=MAX_STEPS, verbosity_level=-1)
    print(json.dumps(str(agent.run(sys.stdin.read()))))
