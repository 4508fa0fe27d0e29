"""What else one could do with the same model and capabilities, on the first ten requests of a folder.

Usage: python -m benchmarks.accuracy.baselines FOLDER [PYTHON], where FOLDER holds files/ and cases.jsonl, and PYTHON
is an interpreter that has smolagents[openai].
"""

import json
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from unittest.mock import patch

import anyio
from anyio.from_thread import BlockingPortal

from benchmarks.accuracy.bare import BareModel
from benchmarks.accuracy.common import folder_cases, report
from benchmarks.common import scratch
from orchestrator import Orchestrator, Specialist
from orchestrator.evaluation.cases import Case
from orchestrator.evaluation.scoring import Outcome, score, score_text
from orchestrator.project.model_roles import EMBEDDED_MODEL
from orchestrator_agents.executor import prompt as executor_prompt
from orchestrator_contracts.calls import Focus
from tests.loopback import Body, Loopback, Raw

SAMPLE = 10
REPLY_TOKENS = 200
GENERALIST = Specialist(
    "generalist",
    description="Answers every part of a request about the folder's tables and documents.",
    capabilities=["sql", "search_documents", "calculate"],
    limits={"task_steps": 4, "reasks": 0},
)


async def single_agent(folder: Path, cases: list[Case]) -> AsyncIterator[Outcome]:
    """The product's own executor, with every capability, no planner, and none of the help for small models."""
    settings = f'name = "{EMBEDDED_MODEL}"\nprofile = "embedded"\nguided = false\nmax_tokens = {REPLY_TOKENS}'
    await anyio.Path("single.toml").write_text(f"[models.plain]\n{settings}")
    plan = {"tasks": [{"id": "all", "agent": GENERALIST.name, "goal": "${request}"}]}
    async with Orchestrator(folder / "files", config="single.toml", specialists=[GENERALIST]) as orchestrator:
        with patch.object(executor_prompt, "_schema", _with_a_short_thought):
            for case in cases:
                yield score(case, await orchestrator.run(case.request, plan=plan))


def _with_a_short_thought(*offered: object, whole=executor_prompt._schema) -> dict:
    """Left unbounded, the model spends all its tokens there."""
    schema = whole(*offered)
    return schema | {"properties": schema["properties"] | {"thought": {"type": "string", "maxLength": 80}}}


async def smolagents(folder: Path, cases: list[Case], python: str) -> AsyncIterator[Outcome]:
    """It is told of the tables as the single agent is, and its tools are the product's capabilities."""
    model = BareModel()

    def serve(body: Body) -> str | Raw:
        if "action" in body:
            run = portal.call(lambda: orchestrator.run("A tool call", plan={"tasks": [{"id": "call", **body}]}))
            return Raw(200, {"value": run.tasks[0].value, "error": run.tasks[0].error})
        turns = [{"role": m["role"], "content": "".join(p["text"] for p in m["content"])} for m in body["messages"]]
        return model.ask_from_thread(turns, REPLY_TOKENS, body.get("stop"))

    async with Orchestrator(folder / "files") as orchestrator, BlockingPortal() as portal:
        describe = (
            orchestrator._runner.project.workspace(orchestrator._runner.folder).catalogue.capabilities["sql"].guide
        )
        with Loopback(serve) as endpoint:
            for case in cases:
                task = f"{describe(Focus(goal=case.request)).notes}\n\n{case.request}"
                command = [python, Path(__file__).with_name("smolagent.py"), endpoint.url]
                finished = await anyio.run_process(command, input=task.encode(), stderr=None)
                yield score_text(case, json.loads(finished.stdout.splitlines()[-1]), model.take_usage())


async def main(folder: Path, python: str | None) -> None:
    cases = folder_cases(folder)[:SAMPLE]
    await report("One agent", single_agent(folder, cases))
    if python:
        await report("smolagents", smolagents(folder, cases, python))


if __name__ == "__main__":
    arguments = Path(sys.argv[1]).resolve(), str(Path(sys.argv[2]).absolute()) if sys.argv[2:] else None
    with scratch():
        anyio.run(main, *arguments)
