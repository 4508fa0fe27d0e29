"""Writes a prompt as a chat-completions request, and learns from refusals what to leave out of the next."""

import re
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from orchestrator_agents.models.profiles import Mode, Profile
from orchestrator_agents.models.schemas import reduce_schema
from orchestrator_contracts.caching import remembered
from orchestrator_contracts.canonical import clean_text
from orchestrator_contracts.model import ModelSettings, Prompt

ANY_LIMIT = "any token limit"

OTHER_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_LIMIT_TOO_HIGH = re.compile(
    r"range of max_tokens|max_(completion_)?tokens\b.{0,60}(too large|valid range|less than|at most|<=|> \d)"
)
_FORMAT = re.compile(r"response.?format|json.?(schema|object|mode)|schema|grammar|structured output")
_ONE_SCHEMA = re.compile(r"invalid schema|grammar|too (complex|many|large)")
_reduced = remembered(reduce_schema)


@dataclass(frozen=True)
class ModelRequest:
    body: dict[str, Any]
    mode: Mode
    schema_name: str


def messages(prompt: Prompt) -> list[dict[str, str]]:
    return [{"role": turn.role, "content": clean_text(turn.text)} for turn in prompt.turns]


def chosen(settings: ModelSettings, profile: Profile) -> dict[str, Any]:
    """The fields that the user set. None is ever left out, since one may say where a prompt can go."""
    effort = None if settings.reasoning_effort == "none" and profile.no_thinking else settings.reasoning_effort
    named = {"temperature": settings.temperature, "reasoning_effort": effort}
    return {name: value for name, value in named.items() if value is not None} | settings.extra_body


def build(prompt: Prompt, settings: ModelSettings, profile: Profile, refused: Set[str]) -> ModelRequest:
    """`refused` holds the modes and parameters that the endpoint is known not to take."""
    defaults = profile.extra | (profile.no_thinking if settings.reasoning_effort in (None, "none") else {})
    defaults |= {"temperature": 0} if settings.guided else {}
    body: dict[str, Any] = {"model": settings.name, "messages": messages(prompt)}
    body |= {name: value for name, value in defaults.items() if name not in refused} | chosen(settings, profile)
    limit_field = settings.limit_field or profile.limit_field
    fields = [name for name in (limit_field, OTHER_FIELD[limit_field]) if name not in refused]
    if fields and ANY_LIMIT not in refused:
        body[fields[0]] = (settings.max_tokens or profile.max_tokens) * prompt.room
    mode, format_fields = _format(prompt, settings, profile, refused)
    if mode == "object" and not any("json" in message["content"].lower() for message in body["messages"]):
        body["messages"][-1]["content"] += "\n\nReply in JSON."  # JSON mode is refused without the word.
    return ModelRequest(body | format_fields, mode, prompt.schema_name)


def _format(
    prompt: Prompt, settings: ModelSettings, profile: Profile, refused: Set[str]
) -> tuple[Mode, dict[str, Any]]:
    if settings.native_tools and prompt.tools and "tools" not in refused:
        return "tools", {"tools": [{"type": "function", "function": tool.model_dump()} for tool in prompt.tools]}
    modes = [mode for mode in profile.modes if mode not in refused]
    if "schema" in modes and f"{prompt.schema_name} schema" not in refused:
        schema = _reduced(prompt.reply_schema, profile.schemas, guided=bool(settings.guided), unions=profile.unions)
        if schema is not None:
            spec = {"name": prompt.schema_name, "schema": schema, "strict": profile.schemas == "strict"}
            return "schema", {"response_format": {"type": "json_schema", "json_schema": spec}}
    if "object" in modes:
        return "object", {"response_format": profile.object_format}
    return "prompt", {}


def named_in_refusal(request: ModelRequest, complaint: str) -> str | None:
    """The part of the request that the endpoint's complaint is about, if it can be done without."""
    complaint = complaint.lower()
    if _LIMIT_TOO_HIGH.search(complaint) and not OTHER_FIELD.keys().isdisjoint(request.body):
        return ANY_LIMIT
    if request.mode == "tools" and re.search(r"tool|function", complaint):
        return "tools"
    if "response_format" in request.body and _FORMAT.search(complaint):
        # One schema that is too much for a server says nothing against the others.
        only_this = request.mode == "schema" and _ONE_SCHEMA.search(complaint)
        return f"{request.schema_name} schema" if only_this else request.mode
    optional = (name for name in request.body if name not in ("model", "messages"))
    return next((name for name in optional if name in complaint), None)
