"""A prompt's fixed start: one job, and worked turns that show it. Small models copy what they are shown."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Literal

import yaml

from orchestrator_agents import prompts
from orchestrator_agents.asking import schemas
from orchestrator_contracts.base import Contract, Json, Schema
from orchestrator_contracts.model import Prompt, Turn


def written(reply: object) -> str:
    """With the usual spaces. Without them, small models end lists too soon, or never."""
    return json.dumps(reply, ensure_ascii=False)


class WorkedTurn(Contract):
    user: str
    reply: Json

    def turns(self) -> list[Turn]:
        return [Turn(role="user", parts=[self.user]), Turn(role="assistant", parts=[written(self.reply)])]


class Job(Contract):
    """One file of `prompts/guided`. Its turns are from a domain of their own, so that a copied value shows."""

    system: str
    turns: list[WorkedTurn]
    ask: str = ""
    """The template of the real turn. Executors' jobs share `step.jinja`."""

    def prompt(
        self, name: Literal["plan", "decision", "classification"], schema: Schema, rest: Sequence[Turn]
    ) -> Prompt:
        start = [Turn(role="system", parts=[self.system]), *(turn for each in self.turns for turn in each.turns())]
        return Prompt(turns=[*start, *rest], fixed=len(start), schema_name=name, reply_schema=schemas.bounded(schema))

    def asking(self, **variables: object) -> list[Turn]:
        return [Turn(role="user", parts=[prompts.fill(self.ask, **variables)])]


@cache
def job(name: str) -> Job:
    return Job.model_validate(yaml.safe_load(files(prompts).joinpath("guided", f"{name}.yaml").read_text("utf-8")))
