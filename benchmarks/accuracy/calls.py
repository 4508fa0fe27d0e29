"""Are the right functions called, with the right params? On BFCL, each case's functions are a user's capabilities.

Usage: python -m benchmarks.accuracy.calls SET..., each a file such as bfcl/multiple.jsonl. It scores by the
leaderboard's rules.
"""

import inspect
import json
import re
from argparse import Namespace
from collections.abc import AsyncIterator, Callable
from itertools import permutations
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from benchmarks.accuracy.common import WARM_UP, Attempt, half, options, report, start, timed, warm_up
from orchestrator import Orchestrator, capability
from orchestrator.evaluation.batch import read_lines
from orchestrator.evaluation.scoring import Outcome
from orchestrator_contracts.canonical import to_text

Call = tuple[str, dict[str, Any]]


def as_capability(tool: dict, made: list[Call]) -> Callable:
    def function(**params: Any) -> None:
        made.append((tool["name"], {name: value for name, value in params.items() if value is not None}))

    specs, required = tool["parameters"]["properties"], tool["parameters"].get("required", ())
    function.__doc__ = tool["description"]
    function.__annotations__ = {name: Annotated[Any, WithJsonSchema(spec)] for name, spec in specs.items()}
    # None stands for what is left out. As a plain default, it would replace the one that the schema shows the model.
    optional, parameter = Field(default_factory=lambda: None), inspect.Parameter
    function.__signature__ = inspect.Signature(
        [parameter(n, parameter.KEYWORD_ONLY, default=parameter.empty if n in required else optional) for n in specs]
    )
    return capability(name=tool["name"].replace(".", "_"), effect="read")(function)


def equal(option: Any, value: Any, schema: dict) -> bool:
    if isinstance(option, str) and isinstance(value, str):
        return len({re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"') for text in (option, value)}) == 1
    if isinstance(option, list) and isinstance(value, list):
        items = schema.get("items", {})
        return len(option) == len(value) and all(equal(*pair, items) for pair in zip(option, value, strict=True))
    if isinstance(option, dict) and isinstance(value, dict):
        return params_match(option, value, schema)
    if schema.get("type") == "integer" and isinstance(value, float):
        return False
    return option == value and isinstance(option, bool) == isinstance(value, bool)


def params_match(gold: dict[str, list], given: dict[str, Any], schema: dict) -> bool:
    def accepted(name: str) -> bool:
        if name not in given:
            return "" in gold[name]
        spec = schema.get("properties", {}).get(name, {})
        if given[name] == "" and spec.get("type", "string") != "string":
            return False
        return any(equal(option, given[name], spec) for option in gold[name])

    return given.keys() <= gold.keys() and all(map(accepted, gold))


def is_right(case: dict, made: list[Call]) -> bool:
    schemas = {tool["name"]: tool["parameters"] for tool in case["tools"]}

    def matches(gold: dict, call: Call) -> bool:
        name, params = call
        schema = schemas[name]
        fits = set(schema.get("required", ())) <= params.keys() <= schema["properties"].keys()
        return gold["name"] == name and fits and params_match(gold["arguments"], params, schema)

    return len(case["gold"]) == len(made) and any(all(map(matches, case["gold"], each)) for each in permutations(made))


async def attempts(cases: list[dict], limit: float) -> AsyncIterator[Attempt]:
    for case in cases:
        made: list[Call] = []
        async with Orchestrator(capabilities=[as_capability(tool, made) for tool in case["tools"]]) as orchestrator:
            if case is cases[0]:
                await warm_up(orchestrator.run(WARM_UP))
                made.clear()
            run, seconds, late = await timed(orchestrator, case["query"], limit)
        outcome = Outcome(
            id=case["id"],
            request=case["query"],
            right=is_right(case, made),
            marked=run.status != "completed" or any(task.grounded is False for task in run.tasks),
            expected={"calls": case["gold"]},
            got=to_text(made),
            usage=run.usage,
        )
        yield Attempt(outcome, seconds, late)


async def main(args: Namespace) -> None:
    for path in args.sets:
        cases = [json.loads(line) for line in read_lines(path) if line]
        await report(path.stem, attempts(half(cases, args), args.seconds), args)


if __name__ == "__main__":
    start(main, options(__doc__))
