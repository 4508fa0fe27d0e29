"""Arguments and options that several commands share."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import orchestrator

RequestText = Annotated[str, Argument(metavar="REQUEST", help="What you want to know or have done.")]
RunId = Annotated[str, Argument(metavar="RUN", help="A run's id.")]
RunOrFile = Annotated[str, Argument(metavar="RUN", help="A run's id, or the path of an exported run.")]
QuestionId = Annotated[str, Argument(metavar="ID", help="A question's id, from `orchestrator inbox`.")]
QuestionIds = Annotated[list[str], Argument(metavar="ID...", help="Questions' ids. All are settled, or none.")]
Comment = Annotated[str, Option("--comment", metavar="TEXT", help="For the record. No model sees it.")]
Files = Annotated[Path | None, Option("--files", metavar="DIR", help="The folder of tables and documents.")]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="Instead of ./orchestrator.toml.")]
ModelName = Annotated[
    str | None,
    Option("--model", metavar="NAME", help="For every role: a configured model, one at OPENAI_BASE_URL, or embedded."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
LogFile = Annotated[
    str | None, Option("--log", metavar="FILE", help="Append a JSON line for each message; - is standard error.")
]
PlanFile = Annotated[Path | None, Option("--plan", metavar="FILE", help="Run this plan, and skip the planner.")]
Caller = Annotated[
    list[str] | None, Option("--caller", metavar="NAME=VALUE", help="Trusted data for capabilities, such as a tenant.")
]
Concurrency = Annotated[int, Option("--concurrency", min=1, max=256, metavar="N", help="Runs at once.")]
BatchName = Annotated[str, Option("--name", metavar="TEXT", help="Another name runs everything afresh.")]


def json_object(params: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(params), dict):
            return given
    raise orchestrator.InputError("""The params must be a JSON object, such as '{"amount": 40}'. Nothing was stored.""")
