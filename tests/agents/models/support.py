"""Prompts, and one-line ways to put them to a model."""

from contextlib import aclosing
from pathlib import Path

from orchestrator_agents.models.connect import connect
from orchestrator_contracts.model import ModelSettings, Prompt, Turn
from tests.loopback import Raw

SCHEMA = {
    "type": "object",
    "properties": {"answer": {"type": "string", "maxLength": 20}, "note": {"type": "string"}},
    "required": ["answer"],
}


def prompt(text="Say hello.", **fields):
    turns = [Turn(role="user", parts=[text])]
    return Prompt(**{"turns": turns, "schema_name": "decision", "reply_schema": SCHEMA} | fields)


def model_at(endpoint, name="tiny", **settings):
    url = endpoint if isinstance(endpoint, str) else endpoint.url
    return aclosing(connect(ModelSettings(name=name, base_url=url, **settings), cache_dir=Path("cache")))


async def ask(endpoint, question=None, **settings):
    async with model_at(endpoint, **settings) as model:
        return await model.complete(question or prompt())


def refusal(status, message, headers=None, **details):
    return Raw(status, {"error": {"message": message, **details}}, headers or {})


def mode_of(body):
    return body.get("response_format", {}).get("type")
