"""Are the right functions called, with the right params? On BFCL, each case's functions are a user's capabilities.

Usage: python -m benchmarks.accuracy.calls BFCL_FOLDER [CATEGORY=SAMPLE ...]. It scores by the leaderboard's rules.
A sample is drawn from the end of the even lines, counting from 0.
"""

import inspect
import json
import re
import sys
from collections.abc import AsyncIterator, Callable
from itertools import permutations
from pathlib import Path
from typing import Annotated, Any

import anyio
from pydantic import WithJsonSchema

from benchmarks.accuracy.common import report
from benchmarks.common import scratch
from orchestrator import Orchestrator, capability
from orchestrator.evaluation.scoring import Outcome
from orchestrator_contracts.canonical import to_text

SAMPLES = {"multiple": 98, "parallel_multiple": 50, "irrelevance": 20}
Call = tuple[str, dict[str, Any]]


def as_capability(tool: dict, made: list[Call]) -> Callable:
    def function(**params: Any) -> None:
        made.append((tool["name"], {name: value for name, value in params.items() if value is not None}))

    schema, keyword = tool["parameters"], inspect.Parameter.KEYWORD_ONLY
    function.__doc__ = tool["description"]
    function.__annotations__ = {
        name: Annotated[Any, WithJsonSchema(spec)] for name, spec in schema["properties"].items()
    }
    function.__signature__ = inspect.Signature(
        [
            inspect.Parameter(
                name, keyword, default=inspect.Parameter.empty if name in schema.get("required", ()) else None
            )
            for name in schema["properties"]
        ]
    )
    return capability(name=tool["name"].replace(".", "_"), effect="read")(function)


def accepts(options: list, value: Any) -> bool:
    return any(equal(option, value) for option in options)


def equal(option: Any, value: Any) -> bool:
    if isinstance(option, str) and isinstance(value, str):
        return len({re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"') for text in (option, value)}) == 1
    if isinstance(option, list) and isinstance(value, list):
        return len(option) == len(value) and all(map(equal, option, value))
    if isinstance(option, dict) and isinstance(value, dict):
        return params_match(option, value)
    return option == value and isinstance(option, bool) == isinstance(value, bool)


def params_match(gold: dict[str, list], given: dict[str, Any]) -> bool:
    return given.keys() <= gold.keys() and all(accepts(options, given.get(name, "")) for name, options in gold.items())


def is_right(gold: list[dict], made: list[Call]) -> bool:
    return len(gold) == len(made) and any(
        all(
            g["name"] == name and params_match(g["arguments"], params)
            for g, (name, params) in zip(gold, order, strict=True)
        )
        for order in permutations(made)
    )


async def outcomes(cases: list[dict]) -> AsyncIterator[Outcome]:
    for case in cases:
        made: list[Call] = []
        async with Orchestrator(capabilities=[as_capability(tool, made) for tool in case["tools"]]) as orchestrator:
            run = await orchestrator.run(case["query"])
        yield Outcome(
            id=case["id"],
            request=case["query"],
            right=is_right(case["gold"], made),
            marked=run.status != "completed" or any(task.grounded is False for task in run.tasks),
            expected={"calls": case["gold"]},
            got=to_text(made),
            run_id=run.run_id,
            usage=run.usage,
        )


async def main(folder: Path, samples: dict[str, int]) -> None:
    for category, size in samples.items():
        lines = (await anyio.Path(folder, f"{category}.jsonl").read_text()).splitlines()
        await report(category, outcomes([json.loads(line) for line in [*lines[1::2], *lines[::2]][-size:]]))


if __name__ == "__main__":
    data, chosen = Path(sys.argv[1]).resolve(), dict(argument.split("=") for argument in sys.argv[2:])
    with scratch():
        anyio.run(main, data, {name: int(size) for name, size in chosen.items()} or SAMPLES)
